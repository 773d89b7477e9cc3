"""Each notebook's cells in a fresh Python, with no kernel: on its sample, and on a large ledger."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.evals import SIZES, write_results
from benchmarks.harness import Bench, bench, medians, milliseconds, row, seconds, table
from benchmarks.metrics import CHANGES, add_changes


def _run(b: Bench, notebook: Path, parameters: str) -> None:
    code = []
    for cell in json.loads(notebook.read_text())["cells"]:
        code += ["".join(cell["source"])] * (cell["cell_type"] == "code")
        code += [parameters] * ("parameters" in cell["metadata"].get("tags", ()))
    argv = [sys.executable, "-c", "\n".join(code)]
    subprocess.run(argv, cwd=notebook.parent, env=b.env, check=True, capture_output=True)


def main() -> None:
    pairs, tasks = SIZES[-1]
    large = f"On {pairs} pairs x {tasks} tasks, or {CHANGES} changes"
    table("Notebooks, once each", "Notebook", "On its sample, with making it", large, "That, times importing pandas")
    with bench(1) as b:
        b.bob("notebooks", str(folder := b.repo.parent / "notebooks"))
        add_changes(b)
        b.bob("eval", "import", str(write_results(folder / "results.csv", pairs, tasks)), "--suite", "large")
        (importing,) = medians(3, partial(b.run, sys.executable, "-c", "import pandas"))
        for notebook in sorted(folder.glob("*.ipynb")):
            own = "SUITE = 'large'" if "SUITE" in notebook.read_text() else f"REPO = {str(b.repo)!r}"
            sample, took = (seconds(partial(_run, b, notebook, parameters)) for parameters in ("", own))
            row(f"`{notebook.stem}`", milliseconds(sample), milliseconds(took), f"{took / importing:.1f}x")


if __name__ == "__main__":
    main()
