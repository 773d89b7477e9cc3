"""The only way that text becomes HTML. Agents' words share a page with the Approve button, so none of it is live."""

import json
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import takewhile
from posixpath import basename
from urllib.parse import urlencode

import nh3
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import STANDARD_TYPES

from bobsled.text import inert

Html = Markup
Content = object
"""Html stays as it is, None and False are nothing, a list or generator is its items, and all else is text."""

# Links and images would reach other places, and a link's definition is text that the reader would not see.
# An entity could spell a character that `inert` would have escaped.
_MARKDOWN = (
    MarkdownIt("commonmark", {"html": False})
    .enable("table")
    .disable(["image", "link", "autolink", "reference", "entity"])
)
_TABLE_SYNTAX = re.compile(r"[\s|\\>]")
_MARKDOWN_TAGS = {
    "p", "h1", "h2", "h3", "h4", "h5", "h6", "ul", "ol", "li", "em", "strong", "code", "pre", "blockquote", "hr", "br",
    "table", "thead", "tbody", "tr", "th", "td",
}  # fmt: skip
_LONGEST_HIGHLIGHTED = 400


def html(*content: Content) -> Html:
    return Markup("".join(map(_piece, content)))


def _piece(content: Content) -> str:
    if isinstance(content, Markup):
        return content
    if content is None or content is False:
        return ""
    if isinstance(content, Iterable) and not isinstance(content, str):
        return html(*content)
    return escape(inert(content))


def tag(name: str, *content: Content, **attributes: object) -> Html:
    """`tag("p.note", text, data_id=1)`. The name and the attributes' names are the program's own, never a user's."""
    element, *classes = name.split(".")
    given = {"class": " ".join(classes) or None} | {key.replace("_", "-"): value for key, value in attributes.items()}
    listed = "".join(f' {key}="{escape(value)}"' for key, value in given.items() if value not in (None, False))
    return Markup(f"<{element}{listed}>{html(*content)}</{element}>")


def address(route: Mapping[str, object]) -> str:
    return f"/?{urlencode({key: value for key, value in route.items() if value not in (None, '')})}"


def link(name: str, content: Content, route: Mapping[str, object], **attributes: object) -> Html:
    """A link to a view of this dashboard, which is the only kind there is."""
    return tag(name, content, href=address(route), **attributes)


def button(
    name: str, content: Content, act: str, given: Mapping[str, object] | None = None, **attributes: object
) -> Html:
    """A click sends `given` back as it stands in the page, so it acts on what was on screen."""
    return tag(name, content, type="button", data_act=act, data_given=json.dumps(given or {}), **attributes)


def picture(svg: str, description: str) -> Html:
    """As an image, nothing in it can run."""
    return tag("img", src=f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}", alt=description)


def message(text: str) -> Html:
    """Plain words, with what stands in backticks set as code."""
    return html(
        tag("code", part) if position % 2 else part for position, part in enumerate(re.split("`([^`\n]+)`", text))
    )


def markdown(text: str) -> Html:
    """People approve what they read here, so whatever Markdown would drop is shown as it was written."""
    source = inert(text.removeprefix("\ufeff"))
    tokens = _MARKDOWN.parse(source)
    # The parser skips what is nested deeper than its limit.
    if any(token.level >= _MARKDOWN.options["maxNesting"] - 1 for token in tokens):
        return tag("div.prose", tag("pre", source))
    rendered = _MARKDOWN.renderer.render(list(_whole(tokens, source.split("\n"))), _MARKDOWN.options, {})
    attributes = {"ol": {"start"}, "li": {"value"}}
    return tag("div.prose", Markup(nh3.clean(rendered, tags=_MARKDOWN_TAGS, attributes=attributes)))


def _whole(tokens: list[Token], lines: list[str]) -> Iterator[Token]:
    rest = iter(tokens)
    for token in rest:
        if token.type == "table_open" and token.map:
            inside = list(takewhile(lambda inner: inner.type != "table_close", rest))
            written = lines[slice(*token.map)]
            head, _rule, *body = written
            cells = "".join(inner.content for inner in inside)
            if _TABLE_SYNTAX.sub("", cells) == _TABLE_SYNTAX.sub("", "".join((head, *body))):
                yield from (token, *inside, Token("table_close", "table", -1))
            else:
                yield Token("code_block", "code", 0, content="\n".join(written))
        elif token.type == "fence" and token.info.strip():
            yield Token("html_block", "", 0, content=tag("pre", tag("em", token.info), tag("code", token.content)))
        else:
            # A list numbered 1, 1, 1 asks to be counted. Any other number is the author's own.
            if token.type == "list_item_open" and token.info not in ("", "1"):
                token.attrSet("value", token.info)
            yield token


@lru_cache(maxsize=256)
def _lexer(name: str) -> Lexer | None:
    found = find_lexer_class_for_filename(name)
    return found(stripnl=False) if found else None


def highlighted(path: str, lines: list[str]) -> list[Html]:
    """Each line, coloured by the file's language."""
    plain = [inert(line.removesuffix("\r")) for line in lines]
    lexer = _lexer(basename(path)) if all(len(line) <= _LONGEST_HIGHLIGHTED for line in plain) else None
    rows: list[list[tuple[str, str]]] = [[]]
    for kind, text in lexer.get_tokens("\n".join(plain) + "\n") if lexer else ():
        style = STANDARD_TYPES.get(kind) or STANDARD_TYPES.get(kind.parent or kind, "")
        first, *rest = text.split("\n")
        rows[-1].append((style, first))
        rows += [[(style, part)] for part in rest]
    # Colour is never worth showing anything but the exact text.
    if ["".join(text for _, text in row) for row in rows[: len(plain)]] != plain:
        return [escape(line) for line in plain]
    return [Markup("".join(map(_coloured, row))) for row in rows[: len(plain)]]


def _coloured(token: tuple[str, str]) -> str:
    style, text = token
    kind = style[:2] if style[:2] in ("nf", "nc", "nb", "nt") else style[:1]
    return f'<i class="t-{kind}">{escape(text)}</i>' if kind not in ("", "n", "p", "o", "w", "e") else escape(text)
