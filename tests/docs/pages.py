"""The manual, as Markdown's parser sees it."""

import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

ROOT = Path(__file__).resolve().parents[2]
SHELL = ("sh", "bash", "console")


@dataclass(frozen=True)
class Command:
    text: str
    prints: tuple[str, ...] = ()
    """The lines that a `console` block shows under it."""


@dataclass(frozen=True)
class Block:
    place: str
    language: str
    text: str

    def commands(self) -> Iterator[Command]:
        if self.language == "console":
            for part in re.split(r"^\$ ", self.text, flags=re.MULTILINE)[1:]:
                text, *prints = part.splitlines()
                yield Command(text, tuple(filter(None, prints)))
            return
        text = ""
        for line in self.text.splitlines(keepends=True):
            text += line if text or line.strip()[:1] not in ("", "#") else ""
            if text and _is_whole(text):
                yield Command(text.strip())
                text = ""
        assert not text, f"{self.place}: bash cannot read {text}"


def _is_whole(text: str) -> bool:
    # An open here-document draws only a warning.
    return not text.endswith("\\\n") and not subprocess.run(["bash", "-nc", text], capture_output=True).stderr


class Page:
    def __init__(self, path: Path, text: str) -> None:
        self.path, self.name = path, path.relative_to(ROOT).as_posix()
        self._tokens = MarkdownIt().enable("table").parse(text)

    def blocks(self, *languages: str) -> list[Block]:
        fences = (token for token in self._tokens if token.type in ("fence", "code_block"))
        found = (Block(f"{self.name}:{it.map[0] + 1}", it.info.partition(" ")[0], it.content) for it in fences)
        return [block for block in found if not languages or block.language in languages]

    def _inline(self, *kinds: str) -> list[Token]:
        return [child for token in self._tokens for child in token.children or () if child.type in kinds]

    def code_spans(self) -> list[str]:
        return [span.content for span in self._inline("code_inline")]

    def links(self) -> list[str]:
        """Those within the repository."""
        found = (link.attrs.get("href") or link.attrs["src"] for link in self._inline("link_open", "image"))
        return [link for link in found if not re.match("[a-z]+:", link)]

    def anchors(self) -> set[str]:
        """As GitHub makes them."""
        titles = (self._tokens[at + 1] for at, token in enumerate(self._tokens) if token.type == "heading_open")
        texts = ("".join(part.content for part in title.children) for title in titles)
        slugs = Counter(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in texts)
        return {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}


@cache
def page_at(path: Path) -> Page:
    return Page(path, path.read_text(encoding="utf-8"))


MANUAL = [page_at(path) for path in (ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md")))]
