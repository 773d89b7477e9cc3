"""What GitHub enforces on the target branch."""

from bobsled.cli.render.console import heading, line, table, text
from bobsled.client.transport import Json

_CLASSIC = {"on": "on", "off": "none", "unreadable": "on, but hidden from this sign-in", "unavailable": "not available"}
_SWITCHES = {
    "code_owners": "Code owner's approval",
    "dismiss_stale": "Stale approvals dismissed",
    "strict": "Must be up to date",
    "merge_queue": "Merge queue",
    "blocks_force_pushes": "Force pushes blocked",
}


def _check(check: Json) -> str:
    return f"{check['name']} (app {check['app_id']})" if check["app_id"] else f"{check['name']} (any app)"


def preflight(found: Json) -> None:
    line(text(f"{found['host']}/{found['repository']}", "bold"), f", branch {found['branch']}, as {found['login']}")
    if found["simulated"]:
        line(text("simulated", "yellow"), f": {found['simulated']}")
    # What a hidden protection might require is not known to be absent.
    absent = "not seen" if found["classic"] == "unreadable" else "no"
    rows = [
        ("Classic protection", _CLASSIC[found["classic"]]),
        ("Rulesets", ", ".join(f"{it['name']} ({it['id']})" for it in found["rulesets"]) or "none"),
        ("Approvals required", found["approvals"] or absent),
        ("Required checks", ", ".join(map(_check, found["checks"])) or "none"),
        *((label, "yes" if found[name] else absent) for name, label in _SWITCHES.items()),
        ("Merge methods", ", ".join(found["merge_methods"]) or "none"),
        ("This sign-in can bypass", "; ".join(found["own_bypasses"]) or "nothing"),
    ]
    line()
    table(("", ""), rows)
    if found["cautions"]:
        heading("Worth knowing")
        for caution in found["cautions"]:
            line(f"  {caution}")
    if found["sufficient"]:
        line("\n", text("Sufficient", "green"), f" for Bobsled to merge, by {found['merge_method']}.")
        return
    line("\n", text("Not sufficient", "red"), " for Bobsled to merge or release. People can still merge on GitHub.")
    for shortcoming in found["shortcomings"]:
        line(f"  {shortcoming}")
