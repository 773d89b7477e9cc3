"""One open page: where the person is, and what they have typed and not yet sent."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from bobsled.client.transport import Client, Json
from bobsled_dashboards.feed import Feed
from bobsled_dashboards.forms import Form
from bobsled_dashboards.inert import Content
from bobsled_dashboards.jobs import Jobs

Route = dict[str, str]


@dataclass
class Desk:
    feed: Feed
    route: Route
    ask: Callable[[Form], None]
    arriving: bool = True
    """True while drawing a view that the person has just asked for, and False for a push."""
    attended: bool = True
    """True while drawing in answer to anything that the person did, so someone is there to see it."""
    polling: bool = False
    """Set by a view that shows something which grows with no event, such as live output."""
    notice: Content = ""
    problem: str = ""
    remedy: Content = None
    """A button that goes with the problem."""
    may_ask_to_notify: bool = False
    decided: set[str | None] = field(default_factory=set)
    """The gates that were decided from this page, as its address named them."""
    following: str | None = None
    """The change that comes after this one in the inbox."""
    signing_keys: dict[str, str] = field(default_factory=dict)
    """By repository, the key that has signed from this page. Empty is the one that git names."""
    looked: set[str] = field(default_factory=set)
    """The digests for which this page has recorded a look."""
    comments: defaultdict[tuple[str, str], list[Json]] = field(default_factory=lambda: defaultdict(list))
    """Unsent comments on lines, by change and gate, so that they outlive a digest."""
    drafts: defaultdict[str, dict[str, Any]] = field(default_factory=lambda: defaultdict(dict))
    """Unsaved routes and budgets, by repository."""
    preflights: dict[str, Json] = field(default_factory=dict)
    """What GitHub was last found to enforce, by repository."""

    @property
    def client(self) -> Client:
        return self.feed.client

    @property
    def jobs(self) -> Jobs:
        return self.feed.jobs

    def here(self, /, **changes: object) -> dict[str, object]:
        return {**self.route, **changes}

    def go(self, /, **route: str) -> None:
        self.route, self.arriving = route, True

    def number(self, key: str) -> int | None:
        text = self.route.get(key, "")
        return int(text) if text.isascii() and text.isdigit() and len(text) < 16 else None


Action = Callable[..., None]
ACTIONS: dict[str, Action] = {}


def action[F: Action](function: F) -> F:
    """Lets a button call this function by its name, with the desk and what the button holds."""
    ACTIONS[function.__name__] = function
    return function
