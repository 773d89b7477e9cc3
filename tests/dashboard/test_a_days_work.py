"""What else the command line does, by clicks: reviewing, signing, waiting for another, auditing and importing."""

import subprocess

import pytest
from bobsled_dashboards.remedies import cause_of, for_a_page
from playwright.sync_api import expect

from bobsled.project.signers import SIGNERS_PATH
from tests.support.programs import require
from tests.support.world import tools_in


def test_a_persons_review_carries_findings_to_the_builder(world, tab):
    world.script(build=[{}, {"when": "Too quiet", "sh": "echo HELLO > src/greeting.txt"}])
    world.register(routes={"default": {"runner": "maker", "model": "gpt-5"}})
    change = world.blocked("independence", world.new("--risk", "high"))
    tab.open("view=inbox")
    expect(tab.sheet.locator(".banner").first).to_contain_text("or review it yourself.")
    tab.button("Comment on line 1").click()
    tab.fill("A finding", "Add finding", Finding="Too quiet")
    tab.button("Review it yourself").click()
    tab.fill("Review it yourself", "Record my review", What_you_checked="All of it.")
    expect(tab.sheet.locator(".line.added")).to_contain_text("HELLO")
    shown = world.bob("show", change["id"])
    found = [(f["severity"], f["path"], f["line"], f["message"]) for f in shown["findings"]]
    assert found == [("important", "src/greeting.txt", 1, "Too quiet")]
    assert [review["verdict"] for review in shown["reviews"] if review["by_person"]] == ["changes_requested"]


def test_deciding_goes_on_to_the_next_whose_button_takes_no_click_at_first(world, tab):
    world.register()
    first, second = (world.reach("intent", world.new(title=title)) for title in ("First", "Second"))
    tab.open("view=inbox")
    # Looked at in the instant that it appears, when the second half of a double click would reach it.
    tab.sheet.evaluate(
        """(sheet, digest) => new MutationObserver(() => {
            const button = sheet.querySelector(`[data-confirm][data-given*="${digest}"]`)
            if (button) window.takesClicks ??= getComputedStyle(button).pointerEvents !== "none"
        }).observe(sheet, {subtree: true, childList: true})""",
        second["gate"]["digest"],
    )
    tab.button("Approve").click()
    tab.sees("Approved: First")
    expect(tab.sheet.locator("header h1")).to_have_text("Second")
    assert tab.page.evaluate("window.takesClicks") is False
    assert [len(world.bob("show", change["id"])["approvals"]) for change in (first, second)] == [1, 0]


def test_trust_is_renewed_from_inside_a_dialog_which_then_goes_on(world, tab):
    first = world.register().reach("intent")
    tab.button("New change").click()
    world.configure(trust=False, checks={"test": ["true"]})
    tab.choose("Begin", f"After {first['id']}")
    tab.fill("New change", "Start", Title="Later", GitHub_issue="twelve")
    tab.sees("Give the issue by its number")
    tab.fill("New change", "Start", GitHub_issue="", Who_wrote="person")
    tab.sees("Add “Existing branch”")
    tab.fill("New change", "Start", Who_wrote="")
    tab.fill("New change", "Review and trust")
    tab.fill("Trust this repository", "Trust")
    expect(tab.page.get_by_label("Title")).to_have_value("Later")
    tab.fill("New change", "Start")
    tab.sees(f"It starts once {first['id']} has landed.")


def test_approvals_and_an_adoption_are_signed_and_the_audit_says_so(world, tab):
    require(tools_in(world.root / "path/bin", "ssh-keygen").joinpath("ssh-keygen").exists(), "ssh-keygen", "OpenSSH")
    key = world.root / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    world.register({SIGNERS_PATH: f"operator@example.com {key.with_suffix('.pub').read_text()}"})
    world.commit({"README.md": "Edited by hand.\n"})
    world.wait(world.new("--quick"))
    tab.open("view=inbox")
    tab.button("Approve").click()
    tab.fill("Sign your approval", "Sign and approve")
    tab.sees("Git names no SSH key")
    tab.fill("Sign your approval", "Sign and approve", SSH_key_file=str(key))
    tab.link("Read the pr gate").click()
    tab.button("Approve and land").click()
    tab.sees("Approved and landed")

    tab.open("view=operations&tab=audit")
    tab.sees("1 ungoverned, 1 governed")
    tab.sees("Every approval is signed")
    tab.button("Adopt").click()
    tab.fill("Adopt", "Adopt", Reason="-- a typo", SSH_key_file=str(key))
    tab.sees("(signed): -- a typo")
    assert world.bob("audit")["ok"]


def test_the_doctors_findings_are_a_click_from_a_repository_and_points_are_imported(world, tab):
    world.register(checks={"test": ["no-such-program"]})
    tab.link("repo").click()
    tab.sees("not ready")
    expect(tab.sheet.locator("tbody tr").first).to_contain_text("no-such-program")

    (points := world.root / "depth.csv").write_text("timestamp,value\n2026-01-01T00:00:00Z,1\n2026-01-02T00:00:00Z,2\n")
    tab.link("Metrics").click()
    tab.button("Import points").click()
    tab.fill("Import points", "Import", File="depth.csv")
    tab.sees("Give the whole path")
    tab.fill("Import points", "Import", File=str(points))
    tab.sees("Added 2 of 2 points to depth.")
    expect(tab.sheet.get_by_role("img", name="depth")).to_be_visible()


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("Mend main and run `bobsled resume c`.", "Mend main and press “Resume”."),
        ("It is used. Run `bobsled resume c` to share.", "It is used. Press “Resume” to share."),
        ("Or `bobsled resume c --fixes test`.", "Or “This change fixes test”."),
        ("Not trusted: checks. Read a.yaml, then run `bobsled repo trust` in /a.b.", "Not trusted: checks."),
        ("Sign in with `bobsled runners login codex`.", "Sign in with `bobsled runners login codex`."),
    ],
)
def test_a_remedy_names_its_button_where_there_is_one_but_an_agent_is_never_reworded(said, shown):
    assert for_a_page(said) == shown
    assert cause_of({"reason": "checkout", "cause": said, "message": said}) == shown
    for reason in ("question", "review", "runner_output"):
        assert cause_of({"reason": reason, "cause": said, "message": f"{said}\nRun `bobsled resume c`."}) == said
