"""Operations: what happens after a change lands. Each section comes from a module of its own."""

from collections.abc import Callable

from bobsled.client.transport import Json
from bobsled.errors import BobsledError
from bobsled_dashboards import audit, delivery, doctor, outside, production
from bobsled_dashboards.desk import Desk
from bobsled_dashboards.inert import Content, tag
from bobsled_dashboards.parts import choices, chosen_repository, name_of, title
from bobsled_dashboards.routing import needs_a_repository, not_ready

_HEADING = "Operations"
Section = Callable[[Desk, Json], Content]
"""Draws one tab for a repository, which has an `id` and a `path`."""

SECTIONS: dict[str, tuple[str, Section]] = {
    "delivery": ("Delivery", delivery.figures),
    "bands": ("Bands and incidents", production.bands),
    "deploys": ("Deploys", production.deploys),
    "github": ("Grants and GitHub", outside.github),
    "effects": ("Effects", outside.effects),
    "metrics": ("Metrics", delivery.stored),
    "audit": ("Audit", audit.draw),
    "doctor": ("Doctor", doctor.draw),
}
"""By the `tab` in the address: its label, and what draws it. The first is the default."""


def draw(desk: Desk) -> Content:
    repository, others = chosen_repository(desk)
    if repository is None:
        return needs_a_repository(_HEADING)
    current = tab if (tab := desk.route.get("tab", "")) in SECTIONS else next(iter(SECTIONS))
    kept = {key: desk.route.get(key) for key in ("view", "repo", "since")}
    tabs = ((label, kept | {"tab": key}, key == current) for key, (label, _) in SECTIONS.items())
    try:
        body = SECTIONS[current][1](desk, repository)
    except BobsledError as error:
        body = not_ready(error, repository)
    return [
        title(_HEADING, f"How {name_of(repository['path'])} is delivered, and how it runs.", others),
        tag("nav.tabs", choices("a", tabs), aria_label="Sections of Operations"),
        body,
    ]
