"""The shipped scripted model, with the pinned CLIs pointed at it on a dummy key or a dummy sign-in.

with ScriptedModel() as model:
    model.script("gpt-5.5", Edit("a.py", "old", "new"), Run("make test"), Answer({"summary": "Fixed."}))
    config = {"runners": {"codex": model.runner("codex")}}  # and set KEY_VARIABLE to KEY
    config = {"runners": {"codex": model.login_runner("codex")}}  # and dummy_sign_in(data_home, "codex", "codex")
"""

from bobsled.evals.scripted import server
from bobsled.evals.scripted.server import KEY, KEY_VARIABLE
from bobsled.evals.scripted.steps import Answer, Call, Edit, Fail, Own, Read, Run, Say, Stall, Step, Use, Write
from tests.support.clis import pinned_cli
from tests.support.sign_ins import SIGN_IN_MARK, TOKENS, dummy_sign_in

__all__ = [
    "KEY", "KEY_VARIABLE", "SIGN_IN_MARK", "Answer", "Call", "Edit", "Fail", "Own", "Read", "Run", "Say",
    "ScriptedModel", "Stall", "Use", "Write", "dummy_sign_in", "edits_of",
]  # fmt: skip


class ScriptedModel(server.ScriptedModel):
    def __init__(self, handler: type[server.Handler] | None = None) -> None:
        super().__init__(handler)
        self.credentials.update(TOKENS.values())

    def runner(self, cli: str) -> dict[str, str]:
        """The entry under `runners` that points a pinned CLI at this server."""
        return self.login_runner(cli) | {"credential_env": KEY_VARIABLE}

    def login_runner(self, cli: str) -> dict[str, str]:
        """The same with no key, for claude or codex."""
        return {"kind": cli, "executable": pinned_cli(cli), "base_url": self.base_url(cli)}


def edits_of(patch: str) -> list[Step]:
    """The steps that apply a unified diff with `a/` and `b/` prefixes. It may add and change files."""
    steps: list[Step] = []
    lines = iter(patch.splitlines())
    source = path = ""
    for line in lines:
        if line.startswith("--- "):
            source, path = line[4:].split("\t")[0], next(lines)[4:].split("\t")[0].removeprefix("b/")
        elif line.startswith("@@ "):
            sizes = [int(span.partition(",")[2] or 1) for span in line.split()[1:3]]
            old: list[str] = []
            new: list[str] = []
            while [len(old), len(new)] != sizes:
                row = next(lines) or " "
                old += [row[1:]] if row[0] in " -" else []
                new += [row[1:]] if row[0] in " +" else []
            before, after = "\n".join(old), "\n".join(new)
            steps.append(Write(path, after + "\n") if source == "/dev/null" else Edit(path, before, after))
    return steps
