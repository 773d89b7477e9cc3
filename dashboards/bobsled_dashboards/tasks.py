"""A plan's tasks, as a graph: one column for each step, with those that can run at once above each other."""

from itertools import groupby

from bobsled.client.transport import Json
from bobsled.sdk import words
from bobsled_dashboards.inert import Html, tag
from bobsled_dashboards.parts import card, chip, soft, spread

_INHERITED = "and the unlocked paths of the tasks that it depends on"


def graph(change: Json) -> Html:
    in_order = sorted(change["tasks"], key=lambda task: task["wave"])
    steps = (
        tag("li", (_node(task, change["controls"]["policy_rules"]) for task in wave), aria_label=f"Step {number}")
        for number, wave in groupby(in_order, key=lambda task: task["wave"])
    )
    about = len(in_order) > 1 and "Left to right. Tasks in one column can run at once, each in its own workspace."
    return card("Tasks", tag("div.scrolls", tag("ol.graph", steps)), about=about)


def _node(task: Json, label: str) -> Html:
    paths = [tag("div.mono.breaks", path) for path in task["owned_paths"]]
    return tag(
        "div.node",
        spread(tag("span.mono", task["id"]), chip(task["state"])),
        tag("h3", task["title"]),
        [soft(note) for note in words.task_notes(task)],
        tag("div", soft(f"May change ({label})"), paths, task["depends_on"] and soft(_INHERITED)),
        tag("div", soft("Acceptance"), (tag("div", item) for item in task["acceptance"])),
    )
