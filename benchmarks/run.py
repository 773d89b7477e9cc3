"""`make bench`: each command's time as a multiple of `python -c pass`, with the control plane running."""

import bobsled
from benchmarks.harness import BOBSLED, Bench, bench

QUERY = "select runner, count(*) from attempts group by all"


def commands(b: Bench, change: str) -> None:
    b.compare("`status --json`", lambda: b.run(BOBSLED, "status", "--json"), 15, target=10)
    b.compare("`status`", lambda: b.run(BOBSLED, "status"), 15, target=14)
    for arguments in (["show", change], ["logs", change], ["diff", change], ["inbox"], ["ledger", "verify"], ["check"]):
        name = " ".join(arguments).replace(change, "ID")
        b.compare(f"`{name}`", lambda arguments=arguments: b.run(BOBSLED, *arguments), 5)
    b.compare("`ledger rebuild`", lambda: b.bob("ledger", "rebuild"), 3)
    b.compare("`sql`", lambda: b.bob("sql", QUERY), 3)
    with bobsled.connect(b.home) as bob:
        b.compare("`bob.sql()` in a running Python", lambda: bob.sql(QUERY), 5)


def main() -> None:
    for title, files, earlier, target in (("Small", 20, 0, 200), ("Large", 5000, 40, None)):
        print(f"\n{title}: {files:,} files, {earlier} earlier changes\n")
        print("| Work | Median | Times `python -c pass` | Target |\n|---|---|---|---|")
        with bench(files) as b:
            for _ in range(earlier):
                b.whole_change("--quick")
            b.compare("A whole change, four gates", b.whole_change, 5, target)
            b.compare("A whole `--quick` change", lambda: b.whole_change("--quick"), 3)
            commands(b, b.bob("wait", b.bob("new", "One that waits")["id"])["id"])


if __name__ == "__main__":
    main()
