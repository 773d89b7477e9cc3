"""Changes settings in a config's text, keeping its comments, order and layout."""

import io
from collections.abc import Mapping
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.util import load_yaml_guess_indent

from bobsled.contracts.names import CONFIG_PATH
from bobsled.project.snapshot import decoded


def edited(source: bytes, settings: Mapping[str, Any]) -> bytes:
    """Merge `settings` in. A value of None removes its key."""
    text = decoded(CONFIG_PATH, source)
    plain = text.replace("\r\n", "\n")
    _, indent, dash = load_yaml_guess_indent(plain)
    yaml, out = YAML(), io.StringIO()
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.indent(mapping=(indent or 2) - (dash or 0) or 2, sequence=indent or 2, offset=dash or 0)
    document = yaml.load(plain)
    # A file of only comments loads as nothing.
    out.write("" if document else plain)
    document = document or CommentedMap()
    _merge(document, settings, depth=0)
    yaml.dump(document, out)
    return out.getvalue().replace("\n", "\r\n" if "\r\n" in text else "\n").encode()


def _merge(into: CommentedMap, settings: Mapping[str, Any], depth: int) -> None:
    for key, value in settings.items():
        if value is None:
            _remove(into, key)
        elif isinstance(value, dict) and isinstance(into.get(key), dict):
            if into[key].anchor.value:
                # Other keys may be aliases of this one, and must not change with it.
                into[key] = into[key].copy()
                into[key].yaml_set_anchor(None)
            _merge(into[key], value, depth + 1)
        elif into.get(key) != value and _as_written(into.get(key)) != value:
            into[key] = _styled(value, on_one_line=depth > 0)


def _as_written(value: object) -> str:
    """`4.10` is a model's name, not the number 4.1."""
    out = io.StringIO()
    YAML().dump(value, out)
    return out.getvalue().partition("\n")[0]


def _remove(mapping: CommentedMap, key: str) -> None:
    """The lines of comment that follow an entry are stored with it, and are about what comes next."""
    if key not in mapping:
        return
    position, token = list(mapping).index(key), (mapping.ca.items.get(key) or [None] * 4)[2]
    del mapping[key]
    following = [line.strip("# ") for line in token.value.splitlines()[1:] if line.strip()] if token else []
    if following and mapping:
        beside = list(mapping)[min(position, len(mapping) - 1)]
        mapping.yaml_set_comment_before_after_key(beside, before="\n".join(following), indent=mapping.lc.col or 0)


def _styled(value: Any, *, on_one_line: bool) -> Any:
    node: CommentedMap | CommentedSeq
    if isinstance(value, dict):
        node = CommentedMap({k: _styled(v, on_one_line=True) for k, v in value.items() if v is not None})
    elif isinstance(value, list):
        node, on_one_line = CommentedSeq(_styled(item, on_one_line=True) for item in value), True
    else:
        return value
    if on_one_line:
        node.fa.set_flow_style()
    return node
