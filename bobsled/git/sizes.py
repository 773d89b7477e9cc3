"""How large files and diffs are, found out before anything loads them."""

from collections.abc import Iterable

from bobsled.errors import Refusal
from bobsled.git.mirror import DIFF_TREE, Mirror
from bobsled.limits import LARGEST_CHANGED_FILES, in_mb


def sizes_of(mirror: Mirror, object_ids: Iterable[str]) -> dict[str, int]:
    """An object that is not here, such as a submodule's commit, is left out."""
    asked = "".join(f"{object_id}\n" for object_id in object_ids).encode()
    answers = mirror.git("cat-file", "--batch-check=%(objectname) %(objectsize)", stdin=asked) if asked else b""
    return {name: int(size) for name, size in map(str.split, answers.decode().splitlines()) if size.isdigit()}


def require_readable_change(mirror: Mirror, old: str, new: str) -> None:
    """Rules and reviews read each changed file whole, before and after."""
    fields = mirror.git(*DIFF_TREE, old, new).split(b"\0")
    sides = {name: entry.decode().split()[2:4] for entry, name in zip(fields[::2], fields[1::2], strict=False)}
    sizes = sizes_of(mirror, {object_id for both in sides.values() for object_id in both})
    weights = {name: sum(sizes.get(object_id, 0) for object_id in both) for name, both in sides.items()}
    if (total := sum(weights.values())) > LARGEST_CHANGED_FILES:
        largest = max(weights, key=weights.__getitem__).decode(errors="backslashreplace")
        raise Refusal(
            "repository",
            f"The changed files come to {in_mb(total)}, before and after, and Bobsled reads at most "
            f"{in_mb(LARGEST_CHANGED_FILES)}. The largest is {largest}. Keep it in Git LFS, or split the change.",
        )
