"""The page around the surfaces: navigation, the address, pushes, and saying when the control plane is away."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl

import panel as pn
import panel_material_ui as pmui
from panel.io.state import set_curdoc
from panel_material_ui.template.base import Page

from bobsled.client.transport import Client, Json
from bobsled.errors import BobsledError
from bobsled.text import inert
from bobsled_dashboards import change, inbox, mission, operations, policies, routing
from bobsled_dashboards.desk import ACTIONS, Desk, action
from bobsled_dashboards.dialogs import Dialogs, Host
from bobsled_dashboards.feed import Feed
from bobsled_dashboards.inert import Content, address, button, link, tag
from bobsled_dashboards.jobs import is_away
from bobsled_dashboards.parts import banner
from bobsled_dashboards.remedies import for_a_page, remedy_for
from bobsled_dashboards.sheet import Message, Sheet

log = logging.getLogger(__name__)
SURFACES: dict[str, Callable[[Desk], Content]] = {
    "mission": mission.draw,
    "inbox": inbox.draw,
    "routing": routing.draw,
    "policies": policies.draw,
    "operations": operations.draw,
    "change": change.draw,
}
_MENU = {"mission": ("Mission Control", "space_dashboard"), "inbox": ("Inbox", "inbox"),
         "routing": ("Routing", "alt_route"), "policies": ("Policies and evals", "policy"),
         "operations": ("Operations", "monitor_heart")}  # fmt: skip
_THEME = {
    "light": {"palette": {"primary": {"main": "#1f5fbf"}}, "typography": {"button": {"textTransform": "none"}}},
    "dark": {"palette": {"primary": {"main": "#8ab4f8"}}, "typography": {"button": {"textTransform": "none"}}},
}
_POLL_SECONDS = 0.4


@action
def start_control_plane(desk: Desk) -> None:
    Client(desk.client.home).call("repo_list")


@action
def ask_to_notify(desk: Desk) -> None:
    """The browser does the asking, and reports its answer."""


def _instead_of_a_view(error: BobsledError) -> Content:
    if is_away(error):
        told = "The control plane is away. Nothing is lost, and this page will come back by itself."
        return banner("bad", told, button("button.btn.primary", "Start it", "start_control_plane"))
    return banner("bad", error.message, link("a.btn", "Mission Control", {"view": "mission"}))


class Shell:
    """All of a page's work runs in order on one thread, so a slow answer holds up no other page."""

    def __init__(self, feed: Feed, route: dict[str, str]) -> None:
        self._document = pn.state.curdoc
        self._thread = ThreadPoolExecutor(1)
        self._redraw_due = False
        self._waiting, self._drawn_at = 0, 0.0
        self._answered = 0
        self.sheet = Sheet(lambda message: self.later(lambda: self._handle(message)), main=True, margin=(16, 20))
        self._dialogs = Dialogs(Host(self.sheet, self.later, self._act, self._accepted))
        self.desk = Desk(feed, route, self._dialogs.ask)
        self._menu = pmui.MenuList(items=self._menu_items(), dense=True, margin=(8, 0), sizing_mode="stretch_width")
        self._menu.on_click(self._pick)
        self.page = Page(
            title="Bobsled",
            main=[self.sheet, self._dialogs.view],
            sidebar=[self._menu],
            sidebar_width=200,
            sidebar_resizable=False,
            main_width=1500,
            header_color="paper",
            busy_indicator=None,
            theme_config=_THEME,
        )
        self.page.param.watch(lambda event: self.sheet.param.update(dark=event.new), "dark_theme")
        self.draw()

    def later(self, work: Callable[[], None]) -> None:
        def run() -> None:
            try:
                with set_curdoc(self._document):
                    work()
            except Exception:
                log.exception("The dashboard failed.")
                failed = banner("bad", "The dashboard failed; its terminal has the details. Reload.")
                self.sheet.show_content(failed, answered=self._answered)

        # The page may have been closed.
        with suppress(RuntimeError):
            self._thread.submit(run)

    def hear(self, news: list[Json]) -> None:
        for item in news:
            if item["needs_a_person"]:
                self.later(lambda item=item: self._notify(item))  # type: ignore[misc]
        self._redraw_soon()

    def close(self) -> None:
        self.desk.feed.listeners.discard(self.hear)
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _notify(self, item: Json) -> None:
        self.sheet.notify(
            inert(item["title"]), f"It {item['said']}.", address({"view": "inbox", "change": item["change_id"]})
        )

    def _redraw_soon(self) -> None:
        if not self._redraw_due:
            self._redraw_due = True
            self.later(self.draw)

    def _pick(self, item: Any) -> None:
        self.later(lambda: self._handle({"visit": f"?view={item['view']}"}))

    def _accepted(self) -> None:
        self.desk.attended = True
        self.draw()

    def _act(self, message: Message) -> None:
        self._dialogs.subject = message["given"] | {"digest": None}
        ACTIONS[message["act"]](self.desk, **message["given"])

    def _handle(self, message: Message) -> None:
        desk = self.desk
        # From the page's first message, whose answer is drawn afresh: so nothing falls between opening and listening.
        desk.feed.listeners.add(self.hear)
        self._answered = message.get("number", self._answered)
        if "dark" in message:
            self.page.dark_theme = bool(message["dark"])
            return
        desk.attended = "notifications" not in message
        if "notifications" in message:
            desk.may_ask_to_notify = message["notifications"] == "default"
        elif "present" not in message:
            desk.notice, desk.problem, desk.remedy = "", "", None
        try:
            if "visit" in message:
                desk.go(**dict(parse_qsl(message["visit"].removeprefix("?"))))
            elif "act" in message:
                self._act(message)
        except BobsledError as error:
            desk.problem, desk.remedy = for_a_page(error.message), remedy_for(error, message.get("given", {}))
        self.draw()

    def draw(self) -> None:
        desk, view = self.desk, self.desk.route.get("view", "mission")
        self._redraw_due = desk.polling = False
        try:
            body = SURFACES.get(view, mission.draw)(desk)
            desk.arriving = False
        except BobsledError as error:
            body = _instead_of_a_view(error)
        desk.attended = False
        problem = desk.problem and banner("bad", desk.problem, desk.remedy)
        told = problem or (desk.notice and banner("good", desk.notice))
        content = tag("div.stack", tag("div.told", told), body)
        self.sheet.show_content(content, answered=self._answered, address=address(dict(desk.route)))
        # The count costs calls of git, which the content need not wait for.
        with suppress(BobsledError):
            self._waiting = desk.client.call("waiting", limit=1)["total"]
        self.sheet.heading = f"({self._waiting}) " * bool(self._waiting) + "Bobsled"
        self._menu.param.update(items=self._menu_items(), active=(list(_MENU).index(view) if view in _MENU else 0,))
        self._drawn_at = time.monotonic()
        if desk.polling:
            threading.Timer(_POLL_SECONDS, self._poll).start()

    def _poll(self) -> None:
        if self.desk.polling and time.monotonic() - self._drawn_at >= _POLL_SECONDS * 0.9:
            self._redraw_soon()

    def _menu_items(self) -> list[dict[str, Any]]:
        counts = {"inbox": f" ({self._waiting})" * bool(self._waiting)}
        return [
            {"label": label + counts.get(view, ""), "icon": icon, "view": view} for view, (label, icon) in _MENU.items()
        ]


def open_page(feed: Feed) -> Page:
    route = {key: values[-1].decode(errors="replace") for key, values in (pn.state.session_args or {}).items()}
    shell = Shell(feed, route)
    pn.state.on_session_destroyed(lambda _: shell.close())
    return shell.page
