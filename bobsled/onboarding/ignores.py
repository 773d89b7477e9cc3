"""Keeps a repository's formatters off Bobsled's files. A record that is reformatted no longer matches its digest."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bobsled.contracts.names import POLICY_DIR
from bobsled.onboarding.blocks import newline_of
from bobsled.onboarding.stacks.folder import Folder
from bobsled.onboarding.working_copy import WorkingCopy

NOT_FOR_PRETTIER = "# prettier-ignore\n---\n"
"""Heads a YAML file, which then passes `prettier --check` whatever its options and ignore file say."""


@dataclass(frozen=True)
class Formatter:
    files: str
    """A pattern for the names of its settings files."""
    mention: str | None
    """What shows in package.json or .pre-commit-config.yaml that it is used."""
    ignore_file: str | None = None
    by_hand: str = ""
    """What to add to its settings, where it has no ignore file."""


_FORMATTERS = {
    "prettier": Formatter(r"\.prettier(?:rc.*|ignore)|prettier\.config\.\w+", r"prettier|oxfmt", ".prettierignore"),
    "markdownlint": Formatter(r"\.markdownlint(?:\.\w+|rc|ignore)", r"markdownlint-cli\b", ".markdownlintignore"),
    "markdownlint-cli2": Formatter(r"\.markdownlint-cli2\.\w+", None, by_hand=f'"{POLICY_DIR}/**" under "ignores"'),
    "biome": Formatter(r"biome\.jsonc?", None, by_hand=f'"!{POLICY_DIR}" under "files", "includes"'),
    "dprint": Formatter(r"\.?dprint\.jsonc?", None, by_hand=f'"{POLICY_DIR}" under "excludes"'),
    "pre-commit": Formatter(r"\.pre-commit-config\.ya?ml", None, by_hand=rf"exclude: ^\{POLICY_DIR}/"),
}
IGNORE_FILES = tuple(formatter.ignore_file for formatter in _FORMATTERS.values() if formatter.ignore_file)


@dataclass(frozen=True)
class Offer:
    tool: str
    path: str
    line: str
    appendable: bool


def formatters(root: Folder) -> dict[str, str]:
    """Each one in use at the root, with the file that its ignore line belongs in."""
    top = [name for name in root.tracked if "/" not in name]
    mentions = root.text("package.json") + root.text(".pre-commit-config.yaml")
    found = {}
    for tool, formatter in _FORMATTERS.items():
        settings = min(filter(re.compile(formatter.files).fullmatch, top), default="")
        if settings or (formatter.mention and re.search(formatter.mention, mentions)):
            found[tool] = formatter.ignore_file or settings
    return found


def offers(root: Folder, copy: WorkingCopy) -> Iterator[Offer]:
    """The lines that are still missing."""
    for tool, path in formatters(root).items():
        formatter, file = _FORMATTERS[tool], copy.root / path
        text = file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""
        if not re.search(rf"^[^#\n]*{re.escape(POLICY_DIR)}\b", text, re.MULTILINE):
            yield Offer(tool, path, formatter.by_hand or f"/{POLICY_DIR}/", appendable=not formatter.by_hand)


def append(copy: WorkingCopy, offer: Offer) -> None:
    def longer(_: str, text: str) -> str:
        newline = newline_of(text)
        return f"{text}{newline * (bool(text) and not text.endswith('\n'))}{offer.line}{newline}"

    copy.edit(offer.path, longer)
