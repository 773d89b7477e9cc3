"""Importing, comparing, recommending and reporting, through the command line and a control plane."""

import subprocess
import sys

import pytest

import bobsled
from bobsled.errors import InvalidInput

PAIRS = {"claude,haiku": ("1100", 0.01), "codex,gpt-5-mini": ("1100", 0.1), "codex,gpt-5": ("1110", 1)}


def test_from_a_table_to_a_report(world):
    lines = (f"{pair},t{n},{outcomes[n % 4]},{cost}" for pair, (outcomes, cost) in PAIRS.items() for n in range(60))
    (table := world.root / "results.csv").write_text("\n".join(("runner,model,task,resolved,cost_usd", *lines)))
    assert [world.bob("eval", "import", table, "--suite", "s")["rows"] for _ in range(2)] == [180, 0]
    assert world.error("eval", "import", table, "--suite", "a/b", status=2)["code"] == "invalid_input"
    compared = world.bob("eval", "compare", "s")
    with bobsled.connect(world.home) as bob:
        assert (bob.evals.compare("s"), len(bob.evals.results("s"))) == (compared, 180)
        assert len(bob.evals.compare("s", "codex/gpt-5")["pairs"]) == 1
        with pytest.raises(InvalidInput, match="'pdf'"):
            bob.evals.report("s", "pdf")
    assert "These have some: s." in world.error("eval", "compare", "other", status=2)["message"]

    assert "claude/haiku > codex/gpt-5" in world.run("eval", "recommend", "s", "--miss-rate", "0").stdout
    world.register()  # Its security reviewer is of the claude family.
    advice = world.bob("eval", "recommend", "s", "--miss-rate", "0")
    assert advice["cascade"]["steps"] == ["codex/gpt-5-mini", "codex/gpt-5"]
    assert "claude family" in advice["left_out"][0]["reason"]
    assert advice["unknown_runners"] == []
    table.write_text(table.read_text().replace("codex,", "maker,").replace("maker,gpt-5,", "codex-cli,gpt-5,"))
    world.bob("eval", "import", table, "--suite", "renamed")
    assert world.bob("eval", "recommend", "renamed", "--miss-rate", "0")["unknown_runners"] == ["codex-cli"]

    for name, start in (("r.html", "<!doctype html>"), ("r.md", "## Suite s")):
        assert world.bob("eval", "report", "s", "-o", world.root / name) == {"path": str(world.root / name)}
        assert (world.root / name).read_text().startswith(start)
    for output, words in ((table, "ends in .html or .md"), (table / "r.html", "results.csv is not a folder")):
        assert words in world.error("eval", "report", "s", "-o", output, status=2)["message"]
    assert table.read_text().startswith("runner")
    assert "has imported results" in world.error("eval", "run", "s", status=2)["message"]


def test_a_mistyped_repository_in_a_notebook_is_named_with_the_known_ones(world):
    world.register().bob("notebooks", folder := world.root / "notebooks")
    code = f"import sample; print(sample.repository({str(world.repo)!r})[1]); sample.repository('typo')"
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, env=world.env, capture_output=True, text=True)
    assert done.stdout == f"{world.repo}\n"
    assert f"Set REPO to one of: {world.repo}." in done.stderr


def test_the_control_plane_loads_no_statistics_and_the_commands_no_pandas():
    def loaded(modules):
        code = f"import sys, {modules}; print(*sorted({{'numpy', 'pandas', 'pyarrow', 'scipy'}} & set(sys.modules)))"
        return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout

    assert loaded("bobsled.api.server, bobsled.cli.eval_analysis") == "\n"
    assert loaded("bobsled.sdk.evals, bobsled.cli.render.eval_analysis") == "numpy\n"
