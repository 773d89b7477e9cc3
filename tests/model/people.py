"""Simulated people, at the command line and on GitHub: what they should do, and anything else that they can."""

from bobsled.contracts.change import ARTIFACTS, Feedback, Landing
from bobsled.contracts.identity import Author
from bobsled.workflow import outer
from bobsled.workflow.gates import Approve, Look, Reject
from bobsled.workflow.guards import commits_to_override, open_seats
from bobsled.workflow.holds import Cancel, Resume, Waive, waivable_in
from bobsled.workflow.landing import EndLanding
from bobsled.workflow.reviews import PersonReviews
from bobsled.workflow.rework import AdoptCommits, EditArtifact, Refresh, Rework
from bobsled.workflow.table import WORK_STAGES
from tests.model import engine
from tests.model.agents import disposition, draft, files_in, plan_paths
from tests.model.world import CHOICES, CONFIG, FILES, PEOPLE, Settings

_ANYONE = (*PEOPLE.values(), None)


def _person(life, role):
    return life.random.choice(_ANYONE) if life.unlucky(2) else PEOPLE[role]


def _decide(life, command):
    """As the gate's holder with its digest, or as anyone with any digest that there has been."""
    gate, seats = life.change.gate, open_seats(life.change)
    seat = life.random.choice(seats) if seats else None
    role = "engineer" if seat is None else "policy_owner" if seat.policy else seat.role
    digest = gate.digest[: life.random.choice((12, 64))] if gate else None
    if life.unlucky(1.5) or gate is None:
        digest = life.random.choice((*life.digests[-3:], None, "", "0" * 64, digest and digest[:4]))
    life.submit(command, _person(life, role), digest)


def approve(life):
    change = life.change
    may_queue = change.state == "awaiting_pr_approval" and change.risk != "high"
    queue = life.random.random() < 0.4 if may_queue else life.unlucky()
    _decide(life, Approve(queue))
    if queue and life.trouble:
        move_target(life)


def reject(life):
    _decide(life, Reject("No."))


def rework(life):
    _decide(life, Rework("Again.", life.random.choice((None, None, None, *WORK_STAGES))))


def look(life):
    life.submit(Look(life.digests[-1] if life.digests else ""), _person(life, "engineer"))


def edit(life):
    life.submit(EditArtifact(draft(life, life.random.choice(ARTIFACTS))), PEOPLE["engineer"])


def commit(life, edits=None):
    """The engine takes in no commit while a landing is under way, nor after it."""
    change, random = life.change, life.random
    if change.landing or change.ended:
        return
    drafts = ()
    if edits is None:
        usual = [CONFIG] if change.origin == "config" else files_in(plan_paths(change))
        edits = {random.choice(FILES if life.unlucky() else usual): random.randint(0, 2)}
        if change.origin == "intent" and random.random() < 0.3:
            drafts, edits = (draft(life, random.choice(ARTIFACTS)),), random.choice(({}, edits))
    before, person = life.world.diff, PEOPLE[random.choice(("engineer", "code_owner"))]
    life.world.commit_to_branch(edits)
    changed = life.world.diff != before
    authors = (Author(kind="person", person=person),) * changed
    life.submit(AdoptCommits(life.world.name(), changed, authors, drafts), person, in_turn=True)


def resume(life):
    block = life.change.blocked
    limits = {block.budget.unit: block.budget.limit * 2} if block and block.budget and not life.unlucky() else {}
    comment = "An answer." if not life.unlucky() and block and block.reason in ("question", "review") else ""
    life.submit(Resume(comment, limits, ("test",) if life.unlucky(0.5) else ()), _person(life, "engineer"))


def review(life):
    life.submit(PersonReviews(disposition(life)), _person(life, "code_owner"))


def waive(life):
    kind, name = life.random.choice(waivable_in(life.change) or [("check", "test"), ("finding", "f1")])
    role = {"policy": "policy_owner", "commit": "release_manager"}.get(kind, "code_owner")
    life.submit(Waive(f"{kind}:{name}", "Known."), _person(life, role))


def verify(life):
    life.submit(Refresh("a person asked", checks_only=True), PEOPLE["engineer"])


def cancel(life):
    life.submit(Cancel(), _person(life, "engineer"))


def move_target(life):
    path = life.random.choice(("docs/x", "docs/x", "docs/x", *life.world.diff))
    life.world.commit_to_target(path, reverted=life.random.random() < 0.5)
    if life.change.landed and life.random.random() < 0.5:
        life.world.strays += (life.world.name(),)


def configure(life):
    key = "runbook" if life.change.landed else life.random.choice(list(CHOICES))
    life.world.configure(**{key: life.random.choice(CHOICES[key])})


def upgrade(life):
    life.world.upgrade()


def race(life):
    """The world moves, and the next step is tried before the engine has noticed."""
    life.random.choice((move_target, move_target, configure, configure, upgrade))(life)
    change = life.change
    if change.gate:
        approve(life)
    else:
        steps = {"reviewing": engine.submit, "awaiting_pr_approval": engine.land, "deploying": engine.deploy}
        steps.get(change.state, review)(life)


def cooperate(life):
    """The engine does what is due or, if nothing is, a person does what the change is asking for."""
    if engine.tick(life):
        return
    change = life.change
    if change.blocked:
        _unblock(life, change.blocked.reason)
    elif change.state == "awaiting_pr_approval" and change.lands_on == "github":
        _help_on_github(life)
    else:
        (waive if commits_to_override(change) else approve)(life)


def _unblock(life, reason):
    change, world = life.change, life.world
    if reason in ("no_checks", "config") and world.settings.checks != Settings().checks:
        world.configure(checks=Settings().checks)
    elif change.origin == "config" and list(world.diff) != [CONFIG] and not change.landing:
        commit(life, dict.fromkeys(world.diff, 0) | {CONFIG: 1})
    elif reason == "empty_diff" and not world.diff:
        commit(life, {files_in(plan_paths(change))[0]: 1})
    elif reason == "quota" and life.random.random() < 0.8:
        engine.reset_quota(life)
    elif reason in ("independence", "review") and not life.stale and life.random.random() < 0.8:
        review(life)
    elif reason in ("rework_limit", "target_broken") and waivable_in(change) and life.random.random() < 0.5:
        waive(life)
    elif reason == "rework_limit" and life.unlucky(2):
        commit(life)
    else:
        resume(life)


def _help_on_github(life):
    change = life.change
    if change.landing:
        _merge(life)
    elif change.outer.pushed != change.head or life.world.pushed != life.world.diff:
        life.world.pushed = life.world.diff
        life.submit(outer.Note(pushed=change.head, number=1, open=True), in_turn=True)
    elif change.gate:
        life.submit(outer.ApprovedOnGitHub(change.head, ("owner",)), in_turn=True)
    else:
        engine.land(life, in_turn=True)


def _merge(life):
    """What lands is what was last pushed, on the target as it is now."""
    world = life.world
    world.commit_to_branch(dict.fromkeys(world.diff, 0) | world.pushed)
    merged = outer.Merged(Landing(commit=world.name(), base=world.base))
    life.submit(merged, in_turn=True)
    # Looks at the pull request from before the merge may be reported after it.
    life.reported += [merged, outer.Closed(), EndLanding(landed=False)]


def on_github(life):
    change, random = life.change, life.random
    if not (change.outer and change.outer.open):
        return
    comment = (Feedback(stage="building", kind="comment", text="Again."),)
    match random.choice(("approve", "approve", "withdraw", "update", "comment", "fail", "merge", "close", "drop")):
        case "approve":
            life.submit(outer.ApprovedOnGitHub(change.outer.pushed, random.choice(((), ("owner",), ("one", "two")))))
        case "withdraw":
            life.submit(outer.ApprovalWithdrawn())
        case "update":
            life.submit(outer.UpdateRequired("it is behind"))
        case "comment":
            life.submit(outer.ChangesRequested(comment, (life.world.name(),)), outer.on_github("owner"))
        case "fail":
            life.submit(outer.ChecksFailed(("ci",), comment))
        case "merge":
            _merge(life)
        case "close":
            life.submit(outer.Closed(), in_turn=True)
        case "drop" if change.landing:
            life.submit(EndLanding(landed=False), in_turn=True)
