"""The notebooks on a user's own ledger. nbval checks their numbers on the sample."""

import json
import subprocess
import sys


def test_copied_notebooks_read_the_ledger_that_they_are_given(world):
    folder = world.root / "notebooks"
    assert len([name for name in world.bob("notebooks", folder)["copied"] if name.endswith(".ipynb")]) == 6
    (folder / "README.md").write_text("Mine.")
    assert world.bob("notebooks", folder)["copied"] == []
    assert (folder / "README.md").read_text() == "Mine."

    (table := world.root / "results.csv").write_text("runner,model,task,resolved\nown,a,1,1\nown,b,1,0\n")
    world.register().bob("eval", "import", table, "--suite", "mine")
    code = []
    for path in folder.glob("*.ipynb"):
        for cell in json.loads(path.read_text())["cells"]:
            code += ["".join(cell["source"])] * (cell["cell_type"] == "code")
            code += [f"SUITE, REPO = 'mine', {str(world.repo)!r}"] * ("parameters" in cell["metadata"].get("tags", ()))
    argv = [sys.executable, "-c", "\n".join(code)]
    done = subprocess.run(argv, cwd=folder, env=world.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "own/a resolved 100.0% of 1 task" in done.stdout
    assert "SIMULATED" not in done.stdout
    assert world.planes()
