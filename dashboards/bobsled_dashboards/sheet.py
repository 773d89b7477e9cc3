"""The component that shows a surface. It takes only what inert.py has made."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import param
from panel.custom import JSComponent

from bobsled_dashboards.inert import Content, html

_HERE = Path(__file__).parent
Message = dict[str, Any]


class Sheet(JSComponent):
    shown = param.Dict(
        default={"html": ""},
        doc="""The `html`; for the main sheet also its `address`, and the number of the last message `answered`.

        One value, because separate parameters may travel in separate messages, and a person can act between two.""",
    )
    dark = param.Boolean()
    main = param.Boolean(doc="Whether it also minds the address bar, the keyboard and notifications.")
    heading = param.String(default="Bobsled")
    asking = param.Integer(doc="The number of the open dialog, or 0.")

    _esm = (_HERE / "sheet.js").read_text(encoding="utf-8")
    _stylesheets = [(_HERE / "sheet.css").read_text(encoding="utf-8")]

    def __init__(self, on_message: Callable[[Message], None] | None = None, **params: object) -> None:
        super().__init__(sizing_mode="stretch_width", **params)  # type: ignore[no-untyped-call]
        self._on_message = on_message

    def show_content(self, *content: Content, **with_it: object) -> None:
        self.shown = self.shown | with_it | {"html": str(html(*content))}

    def notify(self, title: str, body: str, address: str) -> None:
        self._send_msg({"title": title, "body": body, "address": address})

    def _handle_msg(self, data: Message) -> None:
        if self._on_message:
            self._on_message(data)
