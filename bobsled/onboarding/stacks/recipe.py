"""How one project in a repository is prepared and checked."""

from dataclasses import dataclass, field

Words = tuple[str, ...]


@dataclass
class Recipe:
    stack: str
    tool: str
    source: str
    """The file that says so."""
    setup: list[Words] = field(default_factory=list)
    checks: dict[str, Words] = field(default_factory=dict)
    suggested: dict[str, Words] = field(default_factory=dict)
    """Checks that are left to the user to switch on: with no pinned version, they may fail on code that is fine."""
    env: dict[str, str] = field(default_factory=dict)
    lock: list[Words] = field(default_factory=list)
    """Only where the usual lock command of this tool would not do."""
    covers_subfolders: bool = False
    """Whether its commands take in the projects of the same stack below it."""
    folder: str = "."
