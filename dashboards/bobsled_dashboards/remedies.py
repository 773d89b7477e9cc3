"""The control plane words its remedies as commands. Where a page has a button for one, it names the button."""

import re

from bobsled.client.transport import Json
from bobsled.errors import BobsledError
from bobsled_dashboards.inert import Content, button

_QUOTING = ("question", "review", "runner_output")
_BUTTONS = {
    r"resume \S+ --fixes (\S+)": r"This change fixes \1",
    r"resume [^`]+": "Resume",
    r"rework [^`]+": "Rework",
    r"cancel [^`]+": "Cancel",
    r"waive \S+ commit:[^`]+": "Override",
    r"waive [^`]+": "Waive",
    r"grant (push|merge|release)": r"Grant \1",
    r"metrics sync-github": "Sync now",
    r"effects reconcile": "Look again",
    r"effects resolve [^`]+": "Say what happened",
}
_REWORDED = (
    (r" with `bobsled review \S+`", ""),
    (r", or waive `commits` for all", ""),
    (r"[;,] to try again, run `bobsled resume \S+`", ""),
    (r" ?Read \S+, then run `bobsled repo trust` in .*\.| ?Run `bobsled repo trust` there\.", ""),
    (r"Run `bobsled repo trust` again\.", "Close this, and read it again."),
    (r"Run `bobsled show \S+`, (and )?look again(, and use the digest it prints)?\.", "Read it again."),
    (r" Run `bobsled (show|wait) \S+`[^.]*\.", ""),
    (r"Read `bobsled diff \S+` again", "Read the diff again"),
    (r"See `bobsled (logs|evidence) \S+`", "See its output"),
    (r" with --(key FILE|name)\b", ""),
    (r"Add --sign, with", "Sign it, with"),
    (r"\b([Rr]un|use) (?=`bobsled (resume|rework|cancel|effects reconcile|metrics sync-github)\b)", "press "),
    (r"(^|\. )press ", r"\1Press "),
    *((f"`bobsled {command}`", f"“{label}”") for command, label in _BUTTONS.items()),
)


def for_a_page(message: str) -> str:
    """A command that has no button stays as it is."""
    for pattern, words in _REWORDED:
        message = re.sub(pattern, words, message)
    return message


def cause_of(block: Json) -> str:
    """An agent's words, which end where a last line gives the remedy, are shown exactly as they were said."""
    quotes = block["reason"] in _QUOTING and block["cause"] != block["message"]
    return str(block["cause"]) if quotes else for_a_page(block["cause"])


def remedy_for(error: BobsledError, given: Json) -> Content:
    """The button for a refusal of an action on a `repo`, or on the change with an `id`."""
    if error.code == "grant" and "repo" in given and (lacking := re.search(r"`bobsled grant (\w+)`", error.message)):
        wanted = {"repo": given["repo"], "capability": lacking[1]}
        return button("button.btn.primary", f"Grant {lacking[1]}", "give_grant", wanted)
    act, key = ("set_up", "repo") if "repo" in given else ("trust_for", "id")
    offered = error.code == "untrusted" and key in given
    return offered and button("button.btn.primary", "Review and trust", act, {key: given[key]})
