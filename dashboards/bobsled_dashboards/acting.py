"""What a person does to a change. Each action sends what was on screen; the control plane decides."""

from bobsled.client.transport import Json
from bobsled.errors import BobsledError, InvalidInput
from bobsled.sdk import words
from bobsled_dashboards import commands, comments, forms
from bobsled_dashboards.desk import Desk, action
from bobsled_dashboards.forms import Form, Values
from bobsled_dashboards.inert import Html, button, tag
from bobsled_dashboards.parts import chip, row, said, soft
from bobsled_dashboards.remedies import cause_of
from bobsled_dashboards.starting import encoded

_STAGES = {"draft_intent": "The intent", "designing": "The spec", "planning": "The plan", "building": "The build"}
_UNITS = {"usd": "US dollars", "tokens": "tokens", "minutes": "minutes"}
_SEVERITIES = {"Important: it blocks": "important", "Critical: it blocks": "critical", "Minor": "minor"}


def _done(desk: Desk, change: Json, what: str) -> None:
    """In the inbox, a change that needs nothing more just now gives way to the next."""
    desk.notice = f"{what}: {change['title']}"
    desk.decided.add(desk.route.get("at"))
    on_screen = (desk.route.get("view"), desk.route.get("change")) == ("inbox", change["id"])
    if on_screen and desk.following and not (change["gate"] or change["blocked"]):
        desk.go(view="inbox", change=desk.following, **{key: desk.route[key] for key in desk.route.keys() & {"list"}})


@action
def approve(desk: Desk, id: str, repo: str, gate: str, digest: str, queue: bool = False) -> None:
    def approved(change: Json) -> None:
        desk.comments.pop((id, gate), None)
        landed = gate == "pr" and change["landed_commit"]
        _done(desk, change, "Approved and landed" if landed else "Queued" if queue else "Approved")

    def sign(values: Values) -> None:
        key = values["key"].strip()
        approved(commands.run(desk.client.home, "approve", id, digest=digest, queue=queue, sign=True, key=key))
        desk.signing_keys[repo] = key

    def send(_: Values) -> None:
        try:
            approved(desk.client.work("approve", id=id, digest=digest, queue=queue))
        except BobsledError as error:
            if error.code != "signature":
                raise
            # Forgotten unless it works, so that a key which no longer does is asked for again.
            if (key := desk.signing_keys.pop(repo, None)) is not None:
                sign({"key": key})
            else:
                about = tag("p", "This repository takes only signed approvals. This page will sign its later ones too.")
                desk.ask(Form("Sign your approval", "Sign and approve", sign, {"key": forms.signing_key()}, about))

    if unsent := len(desk.comments[id, gate]):
        about = tag("p", f"Approving drops your comments on lines ({unsent}). They reach the agent only with a rework.")
        desk.ask(Form("Drop your comments?", "Approve anyway", send, about=about))
    else:
        send({})


@action
def reject(desk: Desk, id: str, digest: str) -> None:
    def send(values: Values) -> None:
        _done(desk, desk.client.call("reject", id=id, digest=digest, **values), "Rejected")

    about = tag("p", "This ends the change. Its branch is kept.")
    desk.ask(Form("Reject this change", "Reject", send, {"reason": forms.lines("Reason")}, about, dangerous=True))


@action
def rework(desk: Desk, id: str, digest: str | None, stages: list[str], gate: str = "pr") -> None:
    """A blocked change has no gate; comments left from its pr gate go with it, and so do unsent findings."""
    lines = [comments.as_sent(note) for note in (*desk.comments[id, gate], *desk.comments[id, comments.REVIEW])]

    def send(values: Values) -> None:
        _done(desk, desk.client.work("rework", id=id, digest=digest, lines=lines, **values), "Sent back")
        desk.comments[id, gate], desk.comments[id, comments.REVIEW] = [], []

    listed = (tag("div", soft(f"{line['path']}:{line['line']}"), tag("div.said", line["text"])) for line in lines)
    fields = {
        "comment": forms.lines("What must change", hint="Optional, beside your comments on lines" * bool(lines)),
        "to": forms.choice("Go back to", {_STAGES[stage]: stage for stage in stages}, stages[-1]),
    }
    desk.ask(Form("Send it back", "Send back", send, fields, tag("div.stack.tight", listed)))


@action
def comment(desk: Desk, id: str, gate: str, digest: str, path: str, line: int, quote: str, removed: bool) -> None:
    def send(values: Values) -> None:
        if not values["text"].strip():
            raise InvalidInput("invalid_input", "The comment is empty. Write what should change here.")
        place = {"path": path, "line": line, "quote": quote, "removed": removed}
        desk.comments[id, gate].append({**place, **values, "digest": digest, "outdated": False})

    about = [soft(f"{path}:{line}"), tag("div.mono.said", quote)]
    if gate == comments.REVIEW:
        severity = forms.choice("Severity", _SEVERITIES)
        desk.ask(Form("A finding", "Add finding", send, {"text": forms.lines("Finding"), "severity": severity}, about))
    else:
        desk.ask(Form("Comment on this line", "Add comment", send, {"text": forms.lines("Comment")}, about))


@action
def drop_comment(desk: Desk, id: str, gate: str, dropped: Json) -> None:
    desk.comments[id, gate] = [kept for kept in desk.comments[id, gate] if comments.as_sent(kept) != dropped]


@action
def edit(desk: Desk, id: str, artifact: str) -> None:
    current = desk.client.call("artifact", id=id, artifact=artifact)

    def send(values: Values) -> None:
        given = {"content": encoded(values["text"].encode()), "name": f"{artifact}.md", "replaces": current["digest"]}
        desk.notice = f"Saved the {artifact} of {desk.client.work('edit', id=id, artifact=artifact, **given)['title']}"
        desk.go(**{key: value for key, value in desk.route.items() if key not in ("at", "version")})

    about = tag("p.soft", "Saving voids its approval and all later ones.")
    desk.ask(
        Form(
            "Edit",
            "Save",
            send,
            {"text": forms.lines("Markdown", current["text"], rows=18, code=True)},
            about,
            wide=True,
        )
    )


@action
def resume(desk: Desk, id: str, block: Json, fixes: str | None = None) -> None:
    unit = block.get("budget", {}).get("unit")

    def send(values: Values) -> None:
        limits = {unit: values["limit"].strip()} if unit and values["limit"].strip() else {}
        given = {"comment": values["comment"], "limits": limits, "fixes": [fixes] if fixes else []}
        _done(desk, desk.client.work("resume", id=id, **given), "Resumed")

    asks = block["reason"] == "question"
    fields = {"limit": forms.line(f"New limit, in {_UNITS[unit]}")} if unit else {}
    fields["comment"] = forms.lines("Your answer") if asks else forms.lines("Guidance for the agent", hint="Optional")
    about = said(f"The builder must then make {fixes} pass." if fixes else cause_of(block))
    desk.ask(Form("Answer the agent" if asks else "Resume", "Send" if asks else "Resume", send, fields, about))


@action
def cancel(desk: Desk, id: str) -> None:
    def send(_: Values) -> None:
        _done(desk, desk.client.call("cancel", id=id), "Cancelled")

    about = tag("p", "Any running agent is stopped. The branch and unfinished work are kept.")
    desk.ask(Form("Cancel this change?", "Cancel the change", send, about=about, dangerous=True))


@action
def waive(desk: Desk, id: str, what: str) -> None:
    def send(values: Values) -> None:
        _done(desk, desk.client.work("waive", id=id, what=what, **values), f"Waived {what}")

    about = tag("p", f"Your reason for setting {what} aside is recorded, and shown at the pr gate.")
    desk.ask(Form("Waive", "Waive", send, {"reason": forms.lines("Reason")}, about))


@action
def review(desk: Desk, id: str, commit: str) -> None:
    findings = [comments.as_finding(note) for note in desk.comments[id, comments.REVIEW]]

    def send(values: Values) -> None:
        change = desk.client.work("review", id=id, said=values | {"findings": findings}, commit=commit)
        desk.comments.pop((id, comments.REVIEW), None)
        _done(desk, change, "Reviewed")

    serious = any(finding["severity"] != "minor" for finding in findings)
    verdicts = {"Approve": "approve", "Request changes": "changes_requested"}
    fields = {
        "summary": forms.lines("What you checked, and what you found"),
        "verdict": forms.choice("Verdict", verdicts, "changes_requested" if serious else "approve"),
    }
    listed = (tag("div", row(chip(f["severity"]), soft(words.place_of(f))), said(f["message"])) for f in findings)
    how = "It is recorded as a person's review. To add a finding, click a line's number in the inbox's diff."
    about = tag("div.stack.tight", tag("p.soft", how), listed)
    desk.ask(Form("Review it yourself", "Record my review", send, fields, about))


@action
def verify(desk: Desk, id: str) -> None:
    desk.notice = f"Checking again: {desk.client.work('verify', id=id)['title']}"
    desk.decided.add(desk.route.get("at"))


def cancel_button(change_id: str) -> Html:
    return button("button.btn.danger", "Cancel", "cancel", {"id": change_id})
