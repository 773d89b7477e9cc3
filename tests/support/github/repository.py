"""The fake's bare repository."""

import os
import shlex
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

_PRE_RECEIVE = """#!/bin/sh
while read -r old new ref; do
    while read -r guarded; do
        if [ "$ref" = "$guarded" ]; then echo "GH006: Protected branch update failed for $ref." >&2; exit 1; fi
    done < protected
done
"""


class BareRepository:
    def __init__(self, path: Path, socket: Path):
        self.path, self.refs = path, {}
        self._git = shutil.which("git")
        self.merged_tree, self.contains = cache(self._merged_tree), cache(self._contains)
        (path / "hooks").mkdir(parents=True)
        self.git("init", "-q", "--bare", "--template=", "-b", "main")
        self.guard([])
        tell = shlex.join([sys.executable, "-IS", str(Path(__file__).with_name("push_hook.py")), str(socket)])
        hooks = {
            "pre-receive": _PRE_RECEIVE,
            "reference-transaction": f'#!/bin/sh\n[ "$1" = committed ] || exit 0\nexec {tell}\n',
        }
        for name, script in hooks.items():
            (path / "hooks" / name).write_text(script)
            (path / "hooks" / name).chmod(0o755)

    def run(self, *args, stdin="", author="github", authored=None):
        env = {"PATH": os.defpath, "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}
        for role, name in (("AUTHOR", author), ("COMMITTER", "github")):
            env |= {f"GIT_{role}_NAME": name, f"GIT_{role}_EMAIL": f"{name}@example.com"}
        if authored:
            env |= dict(zip(("GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"), authored, strict=True))
        argv = [self._git, "-C", self.path, "-c", "core.hooksPath=/dev/null", *args]
        return subprocess.run(argv, env=env, input=stdin, capture_output=True, text=True)

    def git(self, *args, **how):
        done = self.run(*args, **how)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def guard(self, branches):
        (self.path / "protected").write_text("".join(f"refs/heads/{branch}\n" for branch in branches))

    def read_refs(self):
        lines = self.git("for-each-ref", "--format=%(refname) %(objectname)").splitlines()
        self.refs = dict(line.split() for line in lines)

    def set_ref(self, ref, commit):
        self.git("update-ref", *([ref, commit] if commit else ["-d", ref]))
        self.refs = {name: at for name, at in (self.refs | {ref: commit}).items() if at}

    def commit_files(self, parent, files, author, message):
        """A file of None is deleted."""
        script = f"commit refs/scratch\ncommitter {author} <{author}@example.com> now\n{_data(message)}"
        script += f"from {parent}\n" if parent else ""
        for name, text in files.items():
            script += f"D {name}\n" if text is None else f"M 100644 inline {name}\n{_data(text)}"
        script = script.replace("\n", "\nmark :1\n", 1) + f"\nget-mark :1\nreset refs/scratch\nfrom {'0' * 40}\n"
        return self.git("fast-import", "--quiet", "--force", "--date-format=now", stdin=script)

    def commit_tree(self, tree, parents, message, author="github", authored=None):
        options = (word for parent in parents for word in ("-p", parent))
        return self.git("commit-tree", tree, *options, stdin=message, author=author, authored=authored)

    def _contains(self, commit, ancestor):
        return self.run("merge-base", "--is-ancestor", ancestor, commit).returncode == 0

    def _merged_tree(self, ours, theirs):
        done = self.run("merge-tree", "--write-tree", ours, theirs)
        return None if done.returncode else done.stdout.split()[0]

    def combine(self, method, base, head, message, author):
        """The base's new tip, or None if there is a conflict."""
        if method != "rebase":
            tree = self.merged_tree(base, head)
            return tree and self.commit_tree(tree, [base, head] if method == "merge" else [base], message, author)
        for commit in self.git("rev-list", "--reverse", "--topo-order", "--no-merges", f"{base}..{head}").split():
            # A stand-in with the commit's own parent makes a merge act as a cherry-pick.
            if not (tree := self.merged_tree(self.commit_tree(f"{base}^{{tree}}", [f"{commit}^"], "-"), commit)):
                return None
            name, *authored, text = self.git("log", "-1", "--format=%an%n%ae%n%aI%n%B", commit).split("\n", 3)
            base = self.commit_tree(tree, [base], text, name, authored)
        return base


def _data(text):
    return f"data {len(text.encode())}\n{text}\n"
