"""Timing what a person does in the dashboard, until its result is on the screen."""

import statistics
from collections.abc import Callable

from benchmarks.harness import seconds
from tests.support.browser import Tab

# Waited for in the page, because Playwright's own waits look again only every so often.
UNTIL_SHOWN = """async text => {
    const holds = node => [...node.querySelectorAll("*")].some(e => e.shadowRoot && holds(e.shadowRoot))
        || (node !== document && [...node.children].some(e => !e.matches("style") && e.textContent.includes(text)))
    for (const end = Date.now() + 120_000; !holds(document); await new Promise(requestAnimationFrame)) {
        if (Date.now() > end) throw new Error(`The page never showed "${text}".`)
    }
}"""


def timed(tab: Tab, act: Callable[[], object], text: str) -> float:
    return seconds(lambda: (act(), tab.page.evaluate(UNTIL_SHOWN, text)))


def empty_view(tab: Tab) -> float:
    """One round trip through the dashboard and the control plane, with next to nothing to draw."""
    return timed(tab, lambda: tab.go("view=change&change=absent"), "There is no change")


def opening(tab: Tab, query: str, text: str) -> float:
    empty_view(tab)
    return timed(tab, lambda: tab.go(query), text)


class Stopwatch:
    """Gathers samples by name. The baseline's are taken between those of the pages."""

    def __init__(self, tab: Tab) -> None:
        self.tab, self.samples, self._baselines = tab, dict[str, list[float]](), list[float]()

    def page(self, name: str, query: str, text: str, repeats: int = 5) -> None:
        for _ in range(repeats):
            self._add(name, opening(self.tab, query, text))
            self._baselines.append(empty_view(self.tab))

    def press(self, name: str, button: str, text: str) -> None:
        self._click(name, self.tab.button(button).first, text)

    def submit(self, name: str, title: str, verb: str, text: str, **fields: str) -> None:
        self._click(name, self.tab.fill(title, **fields).get_by_role("button", name=verb, exact=True), text)

    def _click(self, name: str, button, text: str) -> None:
        button.click(trial=True)
        element = button.element_handle()
        self._add(name, timed(self.tab, lambda: element.evaluate("button => button.click()"), text))

    def _add(self, name: str, took: float) -> None:
        self.samples.setdefault(name, []).append(took)

    def cells(self, name: str) -> str:
        took = statistics.median(self.samples[name])
        return f"{took * 1000:,.0f} ms | {took / statistics.median(self._baselines):.1f}x"


def print_table(heading: str, small: Stopwatch, large: Stopwatch) -> None:
    print(f"\n| {heading} | Samples | Small | Times an empty view | Ten times the size | Times an empty view |")
    print("|---|---|---|---|---|---|")
    for name, samples in small.samples.items():
        print(f"| {name} | {len(samples)} | {small.cells(name)} | {large.cells(name)} |", flush=True)
