"""What the command line and the dashboard both say of GitHub."""

import re

from bobsled.client.transport import Json

_CLASSIC = {"on": "on", "off": "none", "unreadable": "on, but hidden from this sign-in", "unavailable": "not available"}
_SWITCHES = {
    "code_owners": "Code owner's approval",
    "dismiss_stale": "Stale approvals dismissed",
    "strict": "Must be up to date",
    "merge_queue": "Merge queue",
    "blocks_force_pushes": "Force pushes blocked",
}
# Anchored to Bobsled's own sentences, since a message may quote GitHub.
_REMEDY = re.compile(r"(?:with|Run) `bobsled (grant (?:push|merge)|trial [\w.-]+)`")


def grant_remedy(block: Json) -> str:
    """The command that helps a change which is blocked on `grant`."""
    return found[1] if (found := _REMEDY.search(block["message"])) else "github preflight"


def _check(check: Json) -> str:
    return f"{check['name']} (app {check['app_id']})" if check["app_id"] else f"{check['name']} (any app)"


def protection_rows(found: Json) -> list[tuple[str, str]]:
    # What a hidden protection might require is not known to be absent.
    absent = "not seen" if found["classic"] == "unreadable" else "no"
    return [
        ("Classic protection", _CLASSIC[found["classic"]]),
        ("Rulesets", ", ".join(f"{it['name']} ({it['id']})" for it in found["rulesets"]) or "none"),
        ("Approvals required", str(found["approvals"] or absent)),
        ("Required checks", ", ".join(map(_check, found["checks"])) or "none"),
        *((label, "yes" if found[name] else absent) for name, label in _SWITCHES.items()),
        ("Merge methods", ", ".join(found["merge_methods"]) or "none"),
        ("This sign-in can bypass", "; ".join(found["own_bypasses"]) or "nothing"),
    ]
