"""A section of Operations: what landed against its records, and adopting what bypassed Bobsled."""

from collections import Counter

from bobsled.client.transport import Json
from bobsled.errors import InvalidInput
from bobsled_dashboards import commands, forms
from bobsled_dashboards.desk import Desk, action
from bobsled_dashboards.forms import Form, Values
from bobsled_dashboards.inert import Content, Html, button, tag
from bobsled_dashboards.parts import (
    card,
    chip,
    empty,
    pager,
    problem_of,
    row,
    said,
    simulated,
    soft,
    table,
    unless_running,
)
from bobsled_dashboards.releases import short

_PAGE = 50
_SOUND = ("governed", "adopted")


@action
def run_audit(desk: Desk, repo: str) -> None:
    desk.jobs.start(("audit", repo), lambda: commands.run(desk.client.home, "audit", repo=repo))


@action
def adopt(desk: Desk, repo: str, commits: list[str]) -> None:
    def send(values: Values) -> None:
        if not values["reason"].strip():
            raise InvalidInput("invalid_input", "Give a reason. Every audit shows it.")
        done = commands.run(
            desk.client.home, "repo adopt", *commits, repo=repo, **values | {"key": values["key"].strip()}
        )
        desk.notice = f"Adopted. Other clones see it once you run `git push origin {done['branch']}`."
        run_audit(desk, repo)

    fields = {
        "reason": forms.lines("Reason", hint="Why this may stand. Every audit shows it."),
        "sign": forms.tick("Sign it, as a repository that lists signers requires"),
        "key": forms.signing_key(),
    }
    about = row("A code owner acknowledges", map(short, commits))
    desk.ask(Form("Adopt", "Adopt", send, fields, about))


def draw(desk: Desk, repository: Json) -> Content:
    repo = repository["path"]
    job = desk.jobs["audit", repo]
    if desk.arriving and not (job.result and "from" in desk.route):
        run_audit(desk, repo)
    again = unless_running(job, "auditing", button("button.btn.small", "Audit again", "run_audit", {"repo": repo}))
    if (report := job.result) is None:
        return card("Audit", problem_of(job) or empty("Checking what landed against its records…"), actions=again)
    # What does not hold comes first, then the newest.
    found = sorted((*report["changes"], *report["bypasses"]), key=lambda item: item["status"] not in _SOUND)[::-1]
    counts = ", ".join(f"{n:,} {status}" for status, n in Counter(item["status"] for item in found).items())
    start = desk.number("from") or 0
    page = {"start": start, "size": _PAGE, "total": len(found)}
    doubtful = [item["commit"] for item in found[start : start + _PAGE] if item["status"] not in _SOUND]
    return [
        card(
            "Audit",
            bool(report["changes"]) and said(report["statement"], "div.padded"),
            table(
                ("Commit", "Standing", "What", ""),
                (_row(repo, item) for item in found[start : start + _PAGE]),
                "Nothing has landed since Bobsled was set up.",
            ),
            pager(page, lambda offset: desk.here(**{"from": offset}), "changes and commits"),
            about=[f"{report['range']} at ", short(report["commit"]), counts and f": {counts}"],
            actions=[
                chip("passed" if report["ok"] else "failed"),
                len(doubtful) > 1 and _adopting(f"Adopt these {len(doubtful)}", repo, doubtful),
                again,
            ],
        ),
        _set_aside(report),
    ]


def _adopting(label: str, repo: str, commits: list[str]) -> Html:
    return button("button.btn.small", label, adopt.__name__, {"repo": repo, "commits": commits})


def _row(repo: str, item: Json) -> tuple[Content, ...]:
    """Of a change, or of a commit that bypassed Bobsled."""
    is_change, adoption = "breaks" in item, item["adoption"]
    breaks = [f"{found['link']}: {found['message']}" for found in item.get("breaks", ())]
    if edited := item.get("edits_records_of"):
        breaks.append(f"It alters the records of {', '.join(edited)}.")
    if adoption:
        breaks += [f"adoption: {problem}" for problem in adoption["problems"]]
    what = (
        tag("div.breaks", item["title"] if is_change else item["subject"]),
        soft(item["id"] if is_change else f"{item['author']}, {item['at'][:10]}"),
        (tag("div.small.bad.breaks", text) for text in breaks),
        map(soft, item.get("notes", ())),
        adoption
        and not adoption["problems"]
        and soft(f"Adopted by {adoption['person']} ({adoption['proof']}): ", tag("span.said", adoption["reason"])),
    )
    return (
        short(item["commit"]),
        row(chip(item["status"]), is_change and simulated(item)),
        what,
        item["status"] not in _SOUND and _adopting("Adopt", repo, [item["commit"]]),
    )


def _set_aside(report: Json) -> Content:
    waivers = [(w["change_id"], f"{w['kind']} {w['name']}", w["person"], said(w["reason"])) for w in report["waivers"]]
    merges = [(m["change_id"], short(m["commit"]), f"@{m['merged_by']}") for m in report["unapproved"]]
    why = "The target named no other code owner who could have given one."
    return [
        waivers and card("Waivers", table(("Change", "What", "By", "Reason"), waivers)),
        merges and card("Merged without an approval", table(("Change", "Commit", "Merged by"), merges), about=why),
    ]
