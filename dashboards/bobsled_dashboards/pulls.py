"""A change's pull request: where it stands, what was unmet, and the ways on when GitHub blocks it."""

from bobsled.client.transport import Json
from bobsled.sdk import words
from bobsled.sdk.github_words import grant_remedy
from bobsled_dashboards.inert import Content, Html, button, link, tag
from bobsled_dashboards.parts import banner, chip, row, said, simulated


def to_github(url: str, label: str, name: str = "a", **attributes: object) -> Html:
    """The address is GitHub's answer, so only an https one becomes a link."""
    if not url.startswith("https://"):
        return tag("span", label)
    return tag(name, label, href=url, target="_blank", rel="noopener noreferrer", **attributes)


def standing(change: Json) -> Content:
    pull, landing, notes = change["pull_request"] or {}, change["landing"] or {}, words.on_github(change)
    if not (url := pull.get("url")):
        return bool(notes) and banner("waiting", [said(note) for note in notes])
    state = "merged" if landing else "open" if pull["open"] else "closed"
    heading = row(tag("h2", to_github(url, f"Pull request #{pull['number']}")), chip(state), simulated(pull))
    tone = "waiting" if change["github_problem"] or landing.get("unmet") else "plain"
    return tag(f"div.banner.{tone}", tag("div.stack.tight", heading, [said(note) for note in notes]), role="status")


def to_decide(change: Json) -> Content:
    """In place of Approve."""
    url = change["gate"]["can_decide"] and change["pull_request"]["url"]
    return url and to_github(url, "Review on GitHub", "a.btn.primary", data_key="a")


def ways_on(change: Json) -> list[Html]:
    """What comes before Resume."""
    block, repo, url = change["blocked"], {"repo": change["repository"]}, (change["pull_request"] or {}).get("url")

    match block["reason"]:
        case "grant" if (remedy := grant_remedy(block)).startswith("grant "):
            given = repo | {"capability": remedy.removeprefix("grant ")}
            return [button("button.btn.primary", remedy.capitalize(), "give_grant", given, data_key="a")]
        case "grant":
            return [link("a.btn.primary", "See what is lacking", _section(change, "github"), data_key="a")]
        case "uncertain_effect":
            return [
                button("button.btn.primary", "Look again", "reconcile_effects", repo, data_key="a"),
                link("a.btn", "Say what happened", _section(change, "effects")),
            ]
        case "github" | "landed_unverified" if url:
            return [to_github(url, "Open the pull request", "a.btn.primary", data_key="a")]
    return []


def _section(change: Json, tab: str) -> dict[str, object]:
    return {"view": "operations", "repo": change["repository_id"], "tab": tab}
