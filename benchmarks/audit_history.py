"""A long history for the audit's benchmark. The workflow is the real one; one git process writes every commit."""

import hashlib
import subprocess
from collections.abc import Mapping
from pathlib import Path

from bobsled.git.mirror import Commit, Difference, difference_in
from tests.support.histories import Making, Target

_METHODS = ("merge", "squash", "rebase")


class _Importer:
    """As much of a mirror as `Making` uses, for changes that only add files. The audit checks its every answer."""

    def __init__(self, git: subprocess.Popen[bytes]) -> None:
        self._git, self._marks, self._added, self.trees = git, {}, {}, {}

    def commit(self, ref, message, parents, *, files: Mapping[str, bytes], tree=None, drop=None, author=None) -> Commit:
        mark, (first, *others) = f":{len(self._marks) + 1}", (self._marks.get(parent, parent) for parent in parents)
        said = [
            f"commit {ref}\nmark {mark}\ncommitter Bobsled <bobsled@localhost> {1_800_000_000 + len(self._marks)} +0000"
        ]
        said += [f"data {len(message)}\n{message}\nfrom {first}", *(f"merge {other}" for other in others)]
        said += [f'M 040000 {tree} ""'] * bool(tree) + [f"D {drop}"] * bool(drop)
        said += [f"M 100644 inline {path}\ndata {len(data)}\n{data.decode()}" for path, data in files.items()]
        self._git.stdin.write("\n".join((*said, f'\nget-mark {mark}\nls {mark} ""\n')).encode())
        self._git.stdin.flush()
        made = Commit(self._git.stdout.readline().decode().strip(), self._git.stdout.readline().decode().split()[2])
        self._marks[made.id], self._added[made.id], self.trees[made.id] = mark, files, made.tree
        return made

    def content(self, commit: str) -> Commit:
        return self.commit("refs/content", "Content", [commit], files={}, drop=".bobsled/changes")

    def difference(self, parent: str, commit: str) -> Difference:
        blobs = {path: hashlib.sha1(b"blob %d\0%b" % (len(data), data)) for path, data in self._added[commit].items()}
        rows = (f":000000 100644 {'0' * 40} {blob.hexdigest()} A\0{path}\0" for path, blob in sorted(blobs.items()))
        return difference_in("".join(rows).encode())


class _Making(Making):
    """The policy never changes here, so it is read once."""

    def _read_policy(self) -> None:
        self.base, self.policy = self.target.tip, self.target.policy

    def merge(self) -> None:
        target, head = self.target, self.push().head
        target.commit({}, self.change.title, [target.tip, head], tree=target.mirror.trees[head])


def write_history(path: Path, sizes: tuple[int, ...]) -> dict[int, str]:
    """The tip at each size. Every other change lands as it does locally, and the rest in GitHub's three ways."""
    target = Target(path, landing="github")
    target.policy, tips = target.start({"first": ""}).policy, {0: target.tip}
    command = ["git", "-C", path, "fast-import", "--quiet", "--force"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as git:
        target.mirror = _Importer(git)
        for number in range(1, max(sizes) + 1):
            files, lands_on = {f"src/{number // 50}/{number}.txt": "new\n"}, "local" if number % 2 else "github"
            made = _Making(target, f"change-{number:04x}", files, "intent", lands_on=lands_on).verify().review()
            if lands_on == "local":
                made.approve().merge()
            else:
                made.push().approve_on_github().merge_on_github(_METHODS[number % 3]).record_landing()
            if number in sizes:
                tips[number] = target.tip
        git.communicate()
    subprocess.run(["git", "-C", path, "pack-refs", "--all"], check=True)
    return tips
