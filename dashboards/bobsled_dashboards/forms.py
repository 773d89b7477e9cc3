"""What a dialog asks for, and the kinds of field."""

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bobsled.errors import InvalidInput
from bobsled_dashboards.inert import Content

Values = dict[str, Any]
_WIDE: dict[str, Any] = {"sizing_mode": "stretch_width", "margin": (8, 0)}


@dataclass(frozen=True)
class Form:
    title: str
    """Like every label, the program's own words: Panel would run markup in them. Other text goes in `about`."""
    verb: str
    send: Callable[[Values], None]
    fields: Mapping[str, Any] = field(default_factory=dict)
    about: Content = None
    preview: Callable[[Values], Content] | None = None
    wide: bool = False
    dangerous: bool = False
    paired: Collection[str] = ()
    """The fields that share a line with the next."""


def _widget(kind: str, **settings: object) -> Any:
    import panel_material_ui  # It takes seconds, and the dossier shares the pages' modules but has no form.

    return getattr(panel_material_ui, kind)(**settings)


def line(label: str, value: str = "", hint: str = "") -> Any:
    return _widget("TextInput", label=label, value=value, helper_text=hint, size="small", **_WIDE)


def lines(label: str, value: str = "", hint: str = "", rows: int = 4, *, code: bool = False) -> Any:
    style = {"& textarea": {"fontFamily": "monospace", "fontSize": 13}} if code else {}
    sizes = {"rows": rows, "max_length": 1_000_000, "sx": style}
    return _widget("TextAreaInput", label=label, value=value, helper_text=hint, **sizes, **_WIDE)


def choice(label: str, options: list[str] | dict[str, Any], value: object = None) -> Any:
    chosen = {} if value is None else {"value": value}
    return _widget("Select", label=label, options=options, visual_size="small", **chosen, **_WIDE)


def signing_key(value: str = "") -> Any:
    hint = "Left empty, it is git's user.signingKey. Load a key that has a passphrase with ssh-add first."
    return line("SSH key file", value, hint)


def whole_path(text: str) -> Path:
    """The dashboard has no folder that a path could be relative to."""
    path = Path(os.path.expanduser(text.strip().strip("\"'")))  # noqa: PTH111 (it must not raise)
    if not path.is_absolute():
        raise InvalidInput("invalid_input", "Give the whole path, starting with / or ~.")
    return path


def tick(label: str) -> Any:
    return _widget("Checkbox", label=label, margin=0)


def file(label: str) -> Any:
    return _widget("FileInput", label=label, variant="outlined", accept=".md,.txt", margin=(4, 0))


def typed_in(widget: Any) -> str:
    """The parameter that follows each key."""
    return "value_input" if "value_input" in widget.param else "value"


def values_of(form: Form) -> Values:
    return {name: getattr(widget, typed_in(widget)) for name, widget in form.fields.items()}
