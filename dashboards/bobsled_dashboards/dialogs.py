"""A page's dialogs. What was typed stays until the control plane has accepted it."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import panel as pn
import panel_material_ui as pmui

from bobsled.client.transport import Json
from bobsled.errors import BobsledError
from bobsled_dashboards.forms import Form, Values, typed_in, values_of
from bobsled_dashboards.inert import message, tag
from bobsled_dashboards.parts import banner
from bobsled_dashboards.remedies import for_a_page, remedy_for
from bobsled_dashboards.sheet import Message, Sheet


class Host(NamedTuple):
    """What dialogs need of their page."""

    sheet: Sheet
    later: Callable[[Callable[[], None]], None]
    """Runs work on the page's own thread."""
    act: Callable[[Message], None]
    accepted: Callable[[], None]


class Dialogs:
    """One is open at a time."""

    def __init__(self, host: Host) -> None:
        self.view = pn.Column(margin=0)
        self.subject: Json = {}
        """What the button that was last pressed held."""
        self._host, self._asked = host, 0
        self._unsent: dict[str, Values] = {}
        self._after: Callable[[], None] | None = None

    def ask(self, form: Form) -> None:
        # A form that starts from other values is another form: an old draft must not replace a newer text.
        self._show(form, self.subject, repr((form.title, self.subject, values_of(form))))

    def _show(self, form: Form, subject: Json, key: str) -> None:
        host, after, self._after = self._host, self._after, None
        number = self._asked = self._asked + 1

        def closed(accepted: bool) -> None:
            self._unsent[key] = values_of(form)
            if accepted:
                del self._unsent[key]
            if self._asked == number:
                after() if after else setattr(host.sheet, "asking", 0)
            if accepted:
                host.accepted()

        def remedy(message: Message) -> None:
            """The remedy's own dialog takes this one's place, and then gives it back."""
            self._after = lambda: self._show(form, subject, key)
            self._unsent.pop(key, None)
            try:
                host.act(message)
            finally:
                self._after = None

        dialog = _Dialog(form, host, subject, number, self._unsent.get(key), closed, remedy)
        host.sheet.asking, self.view.objects = number, [dialog.view]


class _Dialog:
    def __init__(
        self,
        form: Form,
        host: Host,
        subject: Json,
        number: int,
        earlier: Values | None,
        closed: Callable[[bool], None],
        remedy: Callable[[Message], None],
    ):
        self._form, self._subject, self._accepted = form, subject, False
        blank, later, dark = values_of(form), host.later, host.sheet.dark
        if earlier:
            self._restore(earlier)
        restored = values_of(form) != blank
        about = Sheet(dark=dark, margin=(0, 0, 8, 0))
        about.show_content(form.about, restored and tag("p.soft.small.under", "What you typed before is still here."))
        self._outcome = Sheet(lambda message: later(lambda: self._pass_on(message, remedy)), dark=dark, margin=(4, 0))
        # sheet.js finds the first field and the verb by these classes.
        for widget in [widget for widget in form.fields.values() if typed_in(widget) == "value_input"][:1]:
            widget.css_classes = [f"first-field-{number}"]
        verb = pmui.Button(
            label=form.verb,
            color="error" if form.dangerous else "primary",
            disable_elevation=True,
            css_classes=[f"verb-{number}"],
        )
        close, afresh = pmui.Button(label="Close", variant="text"), pmui.Button(label="Start over", variant="text")
        self.view = pmui.Dialog(
            pmui.Column(about, *_laid_out(form), self._outcome, sizing_mode="stretch_width", margin=(0, 12)),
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
        afresh.on_click(lambda _: self._restore(blank))
        self.view.param.watch(lambda _: later(lambda: closed(self._accepted)), "open")
        for widget in form.fields.values() if form.preview else ():
            widget.param.watch(lambda _: later(self._preview), typed_in(widget))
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
                self._outcome.show_content(tag("div.banner.said", message(for_a_page(error.message)), role="status"))

    def _send(self) -> None:
        # A second click must not do it twice.
        if not self.view.open:
            return
        values = values_of(self._form)
        if not self._form.preview:
            self._outcome.show_content(tag("p.soft", "Working…", role="status"))
        try:
            self._form.send(values)
        except BobsledError as error:
            self._refuse(error, values)
            return
        self._accepted = True
        self.view.open = False

    def _pass_on(self, message: Message, remedy: Callable[[Message], None]) -> None:
        try:
            remedy(message)
        except BobsledError as error:
            self._refuse(error, values_of(self._form))

    def _refuse(self, error: BobsledError, values: Values) -> None:
        remedy = remedy_for(error, self._subject | values)
        self._outcome.show_content(banner("bad", for_a_page(error.message), remedy))


def _laid_out(form: Form) -> Iterator[Any]:
    fields = iter(form.fields.items())
    for name, widget in fields:
        if name in form.paired:
            yield pmui.Row(widget, next(fields)[1], sizing_mode="stretch_width", sx={"gap": "12px"}, margin=0)
        else:
            yield widget
