"""What a person does to a change. Each action sends what was on screen; the control plane decides."""

from bobsled.client.transport import Json
from bobsled.errors import InvalidInput
from bobsled_dashboards import comments, forms, pulls
from bobsled_dashboards.desk import Desk, action
from bobsled_dashboards.forms import Form, Values
from bobsled_dashboards.inert import Html, button, tag
from bobsled_dashboards.parts import row, said, soft
from bobsled_dashboards.starting import encoded, set_up

_STAGES = {"draft_intent": "The intent", "designing": "The spec", "planning": "The plan", "building": "The build"}
_UNITS = {"usd": "US dollars", "tokens": "tokens", "minutes": "minutes"}
_RESUMING = {"question": "Answer", "landed_unverified": "Go on, with this on record"}
_WAIVERS_SHOWN = 6


def _done(desk: Desk, change: Json, what: str) -> None:
    desk.notice = f"{what}: {change['title']}"
    desk.decided.add(desk.route.get("at"))


@action
def approve(desk: Desk, id: str, gate: str, digest: str, queue: bool = False) -> None:
    def send(_: Values) -> None:
        change = desk.client.work("approve", id=id, digest=digest, queue=queue)
        desk.comments.pop((id, gate), None)
        _done(desk, change, "Approved and landed" if change["landed_commit"] else "Queued" if queue else "Approved")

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
    """A blocked change has no gate; comments left from its pr gate go with it."""
    lines = [comments.as_sent(note) for note in desk.comments[id, gate]]

    def send(values: Values) -> None:
        _done(desk, desk.client.work("rework", id=id, digest=digest, lines=lines, **values), "Sent back")
        desk.comments.pop((id, gate), None)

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
    about = said(f"The builder must then make {fixes} pass." if fixes else block["cause"])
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
    def send(values: Values) -> None:
        _done(desk, desk.client.work("review", id=id, said=values | {"findings": []}, commit=commit), "Reviewed")

    fields = {
        "summary": forms.lines("What you checked, and what you found"),
        "verdict": forms.choice("Verdict", {"Approve": "approve", "Request changes": "changes_requested"}),
    }
    desk.ask(
        Form(
            "Review it yourself",
            "Record my review",
            send,
            fields,
            tag("p.soft", "It is recorded as a person's review."),
        )
    )


@action
def verify(desk: Desk, id: str) -> None:
    _done(desk, desk.client.work("verify", id=id), "Checking again")


@action
def trust_for(desk: Desk, id: str) -> None:
    set_up(desk, desk.client.call("peek", id=id)["repository"])


def trust_button(change_id: str) -> Html:
    return button("button.btn.primary", "Review and trust", "trust_for", {"id": change_id})


def cancel_button(change_id: str) -> Html:
    return button("button.btn.danger", "Cancel", "cancel", {"id": change_id})


def ways_on(change: Json) -> list[Html]:
    """The buttons for a blocked change, the likeliest first."""
    block, this = change["blocked"], {"id": change["id"]}
    ways: list[tuple[str, str, Json]] = [(_RESUMING.get(block["reason"], "Resume"), "resume", {"block": block})]
    if block["reason"] == "untrusted":
        ways.insert(0, ("Review and trust", "trust_for", {}))
    if change["can_review"]:
        ways.insert(
            block["reason"] not in ("independence", "review"),
            ("Review it yourself", "review", {"commit": change["candidate"]}),
        )
    for name, status in change["checks"].items():
        if status == "target_broken":
            ways.append((f"This change fixes {name}", "resume", {"block": block, "fixes": name}))
    waivers = [(f"Waive {what.replace(':', ' ')}", "waive", {"what": what}) for what in change["can_waive"]]
    ways += waivers[:_WAIVERS_SHOWN]
    if change["can_rework_to"] and block["reason"] != "question":
        ways.append(("Rework", "rework", {"digest": None, "stages": change["can_rework_to"]}))
    shown = pulls.ways_on(change)
    shown += [
        button(
            "button.btn" if position else "button.btn.primary", label, act, this | given, data_key=not position and "a"
        )
        for position, (label, act, given) in enumerate(ways, len(shown))
    ]
    if more := [button("button.btn", label, act, this | given) for label, act, given in waivers[_WAIVERS_SHOWN:]]:
        shown.append(tag("details", tag("summary", f"{len(more)} more to waive"), row(more)))
    return shown
