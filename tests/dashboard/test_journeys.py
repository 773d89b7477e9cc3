"""The whole job, by clicks and keys, in Chromium."""

import json

from playwright.sync_api import expect

from tests.support.world import until, verdict


def only_change(world):
    return world.bob("status")["changes"][-1]


def test_a_change_goes_from_registering_a_repository_to_completed_by_clicks(world, tab):
    world.script(
        build=[{}, {"when": "On src/greeting.txt:1\n> hello\nShout it", "sh": "echo HELLO > src/greeting.txt"}]
    )
    world.commit({"src/greeting.txt": "hi\n"})
    world.configure(trust=False)
    tab.button("Register a repository").click()
    tab.fill("Register a repository", "Register", Folder=str(world.root))
    tab.sees("not a Git repository")
    tab.fill("Register a repository", "Register", Folder=str(world.repo))
    tab.sees("grep -r broken")
    tab.fill("Trust this repository", "Trust")
    tab.button("Start a change").click()
    tab.fill("New change", "Start", Title="Say hello")
    tab.link("Read and decide").click()
    for gate, following in (
        ("Greet people properly.", "spec"),
        ("The greeting is hello.", "plan"),
        ("Edit the greeting.", "pr"),
    ):
        tab.sees(gate)
        tab.button("Approve").click()
        tab.link(f"Read the {following} gate").click()

    tab.button("Comment on line 1").click()
    tab.fill("Comment on this line", "Add comment", Comment="Shout it")
    tab.button("Rework (1)").click()
    tab.fill("Send it back", "Send back")
    tab.link("Read the pr gate").click()
    tab.link("Since I last looked").click()
    expect(tab.sheet.locator(".line.removed")).to_contain_text("hello")
    tab.button("Approve and land").click()
    tab.sees("Approved and landed")
    assert (only_change(world)["state"], (world.repo / "src/greeting.txt").read_text()) == ("completed", "HELLO\n")


def test_a_stale_page_cannot_approve(world, tab):
    change = world.register().reach("intent")
    tab.open("view=inbox")
    stale_button = tab.button("Approve").evaluate("button => button.outerHTML")
    world.bob("edit", change["id"], "intent", "--file", "-", stdin="Something else entirely.")
    tab.sees("What you were reading has changed")
    expect(tab.button("Approve")).to_have_count(0)
    tab.page.reload()
    tab.sees("What you were reading has changed")

    # A click that was already on its way carries the digest that was on screen.
    tab.sheet.evaluate(
        "(sheet, old) => { sheet.insertAdjacentHTML('beforeend', old); sheet.lastChild.click() }", stale_button
    )
    tab.sees("not the current digest")
    assert world.bob("show", change["id"])["approvals"] == []
    tab.link("Read the intent gate").click()
    tab.sees("Something else entirely.")


def test_several_changes_are_queued_in_one_sitting_from_the_keyboard(world, tab):
    world.script(build={"sh": "echo $0 > src/$0.txt"})
    world.register()
    changes = [world.reach("pr", world.new("--quick", title=f"Number {number}")) for number in range(3)]
    tab.open("view=inbox")
    for change in changes:
        tab.sees(change["gate"]["digest"][:12])
        tab.page.keyboard.press("q")
        expect(tab.button("Queue")).to_be_focused()
        assert not world.bob("status")["changes"][changes.index(change)]["queued"]
        tab.page.keyboard.press("Enter")
        expect(tab.sheet.locator(".told")).to_contain_text(change["title"])
    assert [world.wait(change)["state"] for change in changes] == ["completed"] * 3


def test_a_question_is_answered_an_artifact_edited_and_a_change_cancelled(world, tab):
    world.script(capture_intent=[{"output": {"question": "Which language?"}}, {"when": "Answer: Welsh"}])
    change = world.register().blocked("question")
    tab.link("Which language?").click()
    tab.button("Answer").click()
    tab.fill("Answer the agent", "Send", Your_answer="Welsh")
    tab.sees("Greet people properly.")
    tab.link("Comment on lines").click()
    expect(tab.button("Comment on line 1")).to_be_visible()

    tab.open(f"view=change&change={change['id']}&tab=artifacts")
    tab.link("Intent, version 1").wait_for()
    tab.button("Edit").click()
    tab.fill("Edit", "Save", Markdown="Greet them in Welsh.")
    tab.link("What changed").click()
    expect(tab.sheet.locator(".line.added")).to_contain_text("Greet them in Welsh.")
    tab.button("Cancel").click()
    tab.fill("Cancel this change?", "Cancel the change")
    until(lambda: only_change(world)["state"] == "cancelled")


def test_reviewers_who_disagree_stand_side_by_side_and_a_finding_can_be_waived(world, tab):
    world.script(security_review=verdict("changes_requested", ("important", "It greets strangers.")))
    change = world.register(budgets={"max_rework_rounds": 0}).blocked("rework_limit", world.new("--risk", "high"))
    tab.open(f"view=inbox&change={change['id']}")
    tab.sees("The reviewers disagree")
    first, second = (card.bounding_box() for card in tab.sheet.locator(".side-by-side > .card").all())
    assert first["y"] == second["y"]
    expect(tab.sheet.locator(".line.added + .remark")).to_contain_text("It greets strangers.")
    tab.button("Waive finding f1").click()
    tab.fill("Waive", "Waive", Reason="Strangers are welcome.")
    expect(tab.button("Approve and land")).to_be_visible()


def test_output_is_live_and_a_notification_comes_when_the_gate_opens(world, browser, url, tab):
    until_rewritten = f"while grep -q Thinking {world.script_file}; do sleep 0.1; done"
    world.script(capture_intent={"say": "Thinking hard.", "sh": until_rewritten})
    tab.context.add_init_script(
        "window.Notification = class { static permission = 'granted'; constructor(title) { window.told = title } }"
    )
    change = world.register().new()
    tab.page.goto(f"{tab.base}/?view=change&change={change['id']}&tab=output")
    tab.sees("Thinking hard.")
    tab.settles()
    world.script()
    tab.page.wait_for_function("window.told === 'Say hello'")
    expect(tab.page).to_have_title("(1) Bobsled")


def test_it_says_when_the_control_plane_is_away_and_recovers(world, tab):
    world.register().reach("intent")
    for leave in (world.crash, lambda: world.bob("stop")):
        tab.sees("Needs you")
        leave()
        tab.sees("The control plane is away")
        until(lambda: not world.planes())
        tab.button("Start it").click() if leave == world.crash else world.bob("status")
    tab.sees("Needs you")


def test_every_view_has_an_address_and_back_works(world, tab):
    world.register().reach("spec")
    tab.page.get_by_role("button", name="Inbox").click()
    tab.sees("The greeting is hello.")
    tab.page.get_by_role("button", name="Policies and evals").click()
    tab.sees("Bobsled's controls")
    tab.page.go_back()
    tab.sees("The greeting is hello.")
    tab.page.reload()
    tab.sees("The greeting is hello.")
    tab.page.go_back()
    tab.sees("Needs you")
    tab.open("view=change&change=absent")
    tab.sees("There is no change")


def test_a_view_is_in_the_history_from_the_moment_that_it_shows(tab):
    tab.sheet.evaluate(
        """sheet => new MutationObserver(() => {
            if (sheet.querySelector("h1").textContent === "Routing") window.shownAt ??= location.search
        }).observe(sheet, {subtree: true, childList: true, characterData: true})"""
    )
    tab.page.get_by_role("button", name="Routing").click()
    tab.page.wait_for_function("'shownAt' in window")
    assert tab.page.evaluate("window.shownAt") == "?view=routing"


def test_an_answer_that_was_overtaken_leaves_the_history_alone(tab):
    before = tab.page.evaluate("history.length")
    tab.page.evaluate(
        """for (const view of ["inbox", "routing"]) {
            history.pushState(null, "", `/?view=${view}`)
            dispatchEvent(new Event("popstate"))
        }"""
    )
    expect(tab.sheet.locator("h1")).to_have_text("Routing")
    assert tab.page.evaluate("[history.length, location.search]") == [before + 2, "?view=routing"]


def test_editing_a_route_is_validated_and_becomes_a_config_change_with_its_reason(world, tab):
    world.register()
    lines = [f"{key}: {json.dumps(world.config[key])}" for key in ("checks", "runners")]
    lines += ["routes:", "  # Cheap, and good enough.", "  default: {runner: maker, model: gpt-5}  # since spring"]
    lines += ["  security_review: {runner: critic, model: claude-opus-4-5}", ""]
    world.commit({".bobsled/config.yaml": "\n".join(lines)})
    tab.open("view=routing")
    tab.button("Edit security review").click()
    dialog = tab.fill("Edit a route", Model="gpt-5.5")
    expect(dialog.get_by_text("Cannot be met")).to_be_visible()
    tab.fill("Edit a route", "Apply", Model="gemini-2.5-pro", Fallbacks="critic/claude-opus-4-5")
    tab.button("Edit budgets").click()
    tab.fill("Edit budgets", "Apply", US_dollars_for_each_change="40")
    tab.button("Save").click()
    tab.fill("Give a reason", "Save")
    tab.sees("No eval backs security_review:")
    tab.fill("Give a reason", "Save", Reason="Opus is being retired.")
    tab.button("Approve and land").click()
    tab.sees("Approved and landed")
    saved = (world.repo / ".bobsled/config.yaml").read_text()
    assert all(
        kept in saved for kept in ("# Cheap, and good enough.", "# since spring", "gemini-2.5-pro", "change_usd: 40")
    )
    change = only_change(world)
    assert (change["origin"], change["comments"][0]["text"]) == ("config", "Opus is being retired.")


def test_a_first_config_takes_one_confirmation(world, tab):
    world.commit({"src/greeting.txt": "hi\n"})
    tab.button("Register a repository").click()
    tab.fill("Register a repository", "Register", Folder=str(world.repo))
    dialog = tab.fill("Set up this repository", Check="grep hi src/greeting.txt", Model="sonnet")
    expect(dialog.get_by_text("default: {runner: claude, model: sonnet}")).to_be_visible()
    tab.fill("Set up this repository", "Confirm")
    expect(tab.button("Start a change")).to_be_visible()
    assert world.bob("check")["passed"]
    assert world.git("status", "--porcelain") == ""


def test_a_long_diff_and_a_long_log_are_paged(world, tab):
    world.script(build={"sh": "seq 2000 > src/long.txt"})
    change = world.register(checks={"test": ["seq", "30000"]}).reach("pr")
    tab.open(f"view=change&change={change['id']}&tab=diff&path=src/long.txt&line=1500")
    expect(tab.sheet.locator("[data-wanted]")).to_be_in_viewport()
    assert tab.sheet.locator(".line").count() == 300
    tab.open(f"view=change&change={change['id']}&tab=output&log=r1")
    expect(tab.sheet.locator(".log > div").last).to_have_text("30000")
    tab.link("First").click()
    expect(tab.sheet.locator(".log > div").first).to_have_text("1")
