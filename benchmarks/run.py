"""`make bench`, or `python -m benchmarks.run PART`. Commands are timed as multiples of `python -c pass`."""

import sys
from importlib import import_module
from pathlib import Path

import bobsled
from benchmarks.harness import BOBSLED, Bench, bench

_OTHERS = (
    ["ledger", "verify"],
    ["check"],
    ["routes"],
    ["runners"],
    ["project"],
    ["project", "--check"],
    ["eval", "policies"],
)
QUERY = "select runner, count(*) from attempts group by all"


def commands(b: Bench, change: str) -> None:
    b.compare("`status --json`", lambda: b.run(BOBSLED, "status", "--json"), 15, target=10)
    b.compare("`status`", lambda: b.run(BOBSLED, "status"), 15, target=14)
    for arguments in (["show", change], ["logs", change], ["diff", change], ["decompose", change], ["inbox"], *_OTHERS):
        name = " ".join(arguments).replace(change, "ID")
        b.compare(f"`{name}`", lambda arguments=arguments: b.run(BOBSLED, *arguments), 5)
    b.compare("`ledger rebuild`", lambda: b.bob("ledger", "rebuild"), 3)
    b.compare("`sql`", lambda: b.bob("sql", QUERY), 3)
    with bobsled.connect(b.home) as bob:
        b.compare("`bob.sql()` in a running Python", lambda: bob.sql(QUERY), 5)


def command_line() -> None:
    for title, files, earlier, target in (("Small", 20, 0, 200), ("Large", 5000, 40, None)):
        print(f"\n{title}: {files:,} files, {earlier} earlier changes\n")
        print("| Work | Median | Times `python -c pass` | Target |\n|---|---|---|---|")
        with bench(files) as b:
            for _ in range(earlier):
                b.whole_change("--quick")
            b.compare("A whole change, four gates", b.whole_change, 5, target)
            b.compare("A whole `--quick` change", lambda: b.whole_change("--quick"), 3)
            commands(b, b.bob("wait", b.bob("new", "One that waits")["id"])["id"])


def parts() -> list[str]:
    """Every module here that has a `main`."""
    modules = sorted(Path(__file__).parent.glob("*.py"))
    return [module.stem for module in modules if "\ndef main(" in module.read_text()]


if __name__ == "__main__":
    for part in sys.argv[1:] or ("cli", *parts()):
        command_line() if part == "cli" else import_module(f"benchmarks.{part}").main()
