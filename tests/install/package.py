"""The working tree as users get it: a git repository, an sdist, and the wheel that is built from that sdist."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
UV = ROOT / ".tools/uv/bin/uv"


@dataclass(frozen=True)
class Package:
    repository: Path
    sdist: Path
    wheel: Path


def run(*argv, **how) -> str:
    done = subprocess.run(list(map(str, argv)), stdin=subprocess.DEVNULL, capture_output=True, text=True, **how)
    assert done.returncode == 0, f"{argv}\n{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
    return done.stdout


def source_files() -> list[str]:
    """What a commit of everything would hold, so that edits are tested before they are committed."""
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0")
    return [name for name in names if (ROOT / name).is_file()]


def build(folder: Path) -> Package:
    repository, built = folder / "bobsled", folder / "dist"
    for name in source_files():
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, repository / name, follow_symlinks=False)
    git = ("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgSign=false")
    for command in ("init --quiet", "add --all", "commit --quiet --no-verify --message=Everything"):
        run(*git, *command.split(), cwd=repository)
    run(UV, "build", "--python", sys.executable, "--out-dir", built, repository)
    return Package(repository, *built.glob("*.tar.gz"), *built.glob("*.whl"))
