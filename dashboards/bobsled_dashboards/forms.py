"""Dialogs that ask for something. What was typed stays until the control plane has accepted it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import panel_material_ui as pmui

from bobsled.errors import BobsledError
from bobsled_dashboards.inert import Content, message, tag
from bobsled_dashboards.sheet import Sheet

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


def line(label: str, value: str = "", hint: str = "") -> Any:
    return pmui.TextInput(label=label, value=value, helper_text=hint, size="small", **_WIDE)


def lines(label: str, value: str = "", hint: str = "", rows: int = 4, *, code: bool = False) -> Any:
    style = {"& textarea": {"fontFamily": "monospace", "fontSize": 13}} if code else {}
    sizes = {"rows": rows, "max_length": 1_000_000, "sx": style}
    return pmui.TextAreaInput(label=label, value=value, helper_text=hint, **sizes, **_WIDE)


def choice(label: str, options: list[str] | dict[str, Any], value: object = None) -> Any:
    chosen = {} if value is None else {"value": value}
    return pmui.Select(label=label, options=options, visual_size="small", **chosen, **_WIDE)


def tick(label: str) -> Any:
    return pmui.Checkbox(label=label, margin=0)


def file(label: str) -> Any:
    return pmui.FileInput(label=label, variant="outlined", accept=".md,.txt", margin=(4, 0))


def _typed(widget: Any) -> str:
    return "value_input" if "value_input" in widget.param else "value"


def values_of(form: Form) -> Values:
    return {name: getattr(widget, _typed(widget)) for name, widget in form.fields.items()}


class Dialog:
    """`later` runs work on the page's own thread. `closed` is told whether the form was accepted."""

    def __init__(
        self,
        form: Form,
        later: Callable[[Callable[[], None]], None],
        closed: Callable[[bool], None],
        *,
        dark: bool,
        number: int,
        earlier: "Dialog | None" = None,
    ):
        self._form, self._accepted, self._blank = form, False, values_of(form)
        if earlier:
            self._restore(values_of(earlier._form))
        restored = values_of(form) != self._blank
        about, self._outcome = Sheet(dark=dark, margin=(0, 0, 8, 0)), Sheet(dark=dark, margin=(4, 0))
        about.show_content(form.about, restored and tag("p.soft.small.under", "What you typed before is still here."))
        # sheet.js finds the first field and the verb by these classes.
        for widget in [widget for widget in form.fields.values() if _typed(widget) == "value_input"][:1]:
            widget.css_classes = [f"first-field-{number}"]
        verb = pmui.Button(
            label=form.verb,
            color="error" if form.dangerous else "primary",
            disable_elevation=True,
            css_classes=[f"verb-{number}"],
        )
        close, afresh = pmui.Button(label="Close", variant="text"), pmui.Button(label="Start over", variant="text")
        self.view = pmui.Dialog(
            pmui.Column(about, *form.fields.values(), self._outcome, sizing_mode="stretch_width", margin=(0, 12)),
            title=form.title,
            actions=[afresh, close] if restored else [close],
            primary_action=verb,
            width_option="md" if form.wide else "sm",
            close_on_click=False,
            close_on_escape=True,
            open=True,
        )
        verb.on_click(lambda _: later(self._send))
        close.on_click(lambda _: setattr(self.view, "open", False))
        afresh.on_click(lambda _: self._restore(self._blank))
        self.view.param.watch(lambda _: later(lambda: closed(self._accepted)), "open")
        for widget in form.fields.values() if form.preview else ():
            widget.param.watch(lambda _: later(self._preview), _typed(widget))
        self._previewed: Values | None = None
        self._preview()

    def _restore(self, values: Values) -> None:
        """A page cannot choose a file, so that is left out."""
        for name, widget in self._form.fields.items():
            offered = not isinstance(widget, pmui.Select) or values[name] in widget.values
            if offered and not isinstance(widget, pmui.FileInput):
                widget.value = values[name]

    def _preview(self) -> None:
        if self._form.preview and (values := values_of(self._form)) != self._previewed:
            self._previewed = values
            try:
                self._outcome.show_content(self._form.preview(values))
            except BobsledError as error:
                self._outcome.show_content(tag("div.banner.said", message(error.message), role="status"))

    def _send(self) -> None:
        # A second click must not do it twice.
        if not self.view.open:
            return
        try:
            self._form.send(values_of(self._form))
        except BobsledError as error:
            self._outcome.show_content(tag("div.banner.bad.said", message(error.message), role="alert"))
            return
        self._accepted = True
        self.view.open = False
