"""A person approves only on purpose, sees all that they approve, and loses nothing that they typed."""

from pathlib import Path

import pytest
from bobsled_dashboards.blocks import ways_on
from bobsled_dashboards.inert import highlighted, html, markdown
from playwright.sync_api import expect

from bobsled.text import inert
from tests.flow.test_ledger_commands import tamper
from tests.support.world import until


def at_gate(tab, change):
    tab.open(f"view=inbox&change={change['id']}")
    tab.sees(change["gate"]["digest"][:12])
    return change


def intent(text):
    return {"output": {"markdown": text}}


def comment_on(tab, line, text):
    tab.button(f"Comment on line {line}").click()
    tab.fill("Comment on this line", "Add comment", Comment=text)
    expect(tab.sheet.get_by_text(text)).to_be_visible()


def close_dialog(tab):
    tab.page.keyboard.press("Escape")
    expect(tab.page.get_by_role("dialog")).to_have_count(0)


def test_typing_never_approves_and_reaches_the_dialog_that_was_on_its_way(world, tab):
    change, keyboard = at_gate(tab, world.register().reach("intent")), tab.page.keyboard
    keyboard.type("a new\n")
    keyboard.type("ra test is missing", delay=40)
    expect(tab.page.get_by_label("What must change").first).to_have_value("a test is missing")
    assert world.bob("show", change["id"])["approvals"] == []
    keyboard.type("!")
    keyboard.press("Control+Enter")
    tab.sees("Sent back")
    assert [said["text"] for said in world.bob("show", change["id"])["comments"]] == ["a test is missing!"]


def test_a_closed_form_keeps_its_typing_and_gives_the_focus_back(world, tab):
    change = at_gate(tab, world.register().reach("intent"))
    text = tab.page.get_by_label("Markdown").first
    tab.button("Edit").click()
    tab.fill("Edit", Markdown="Twenty minutes of typing")
    close_dialog(tab)
    expect(tab.button("Edit")).to_be_focused()
    tab.button("Edit").click()
    expect(text).to_have_value("Twenty minutes of typing")
    tab.fill("Edit", "Start over")
    expect(text).not_to_have_value("Twenty minutes of typing")
    tab.fill("Edit", Markdown="A draft of the old version")
    close_dialog(tab)

    world.bob("edit", change["id"], "intent", "--file", "-", stdin="Newer.\n")
    tab.link("Read the intent gate").click()
    tab.button("Edit").click()
    expect(text).to_have_value("Newer.\n")


def test_the_keyboard_scrolls_a_fresh_page_and_enter_submits_a_line(world, tab):
    world.script(capture_intent=intent("A paragraph.\n\n" * 200))
    world.register().reach("intent")
    tab.page.goto(f"{tab.base}/?view=inbox")
    expect(tab.sheet).to_be_focused()
    tab.page.keyboard.press("PageDown")
    expect(tab.sheet.locator("h1").last).not_to_be_in_viewport()
    tab.open("view=mission&self=1")
    tab.button("New change").click()
    expect(tab.page.get_by_label("Title")).to_be_focused()
    tab.page.keyboard.type("By the keyboard\n")
    expect(tab.sheet.locator("h1")).to_have_text("By the keyboard")


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("| a | b |\n|---|---|\n| c | d | do harm |", "do harm"),
        ("> | a |\n> |---|\n> | c | do harm", "do harm"),
        ("```text do harm\nhello\n```", "text do harm"),
        ("~~~ <b>&#x202e;\nhello\n~~~", "<b>&#x202e;"),
        ("Allow &#x202e;nimda", "&#x202e;nimda"),
        ('[x]: /url "do harm"\n\n[x]', "do harm"),
        (">" * 30 + " do harm", "do harm"),
        ("- " * 15 + "do harm", "do harm"),
        ("a\U000e0041\u200b\ufe01b", r"a\U000e0041\u200b\ufe01b"),
    ],
)
def test_the_read_view_shows_all_that_was_written(written, shown):
    assert shown in markdown(written).striptags()


def test_sound_tables_and_lists_are_still_rendered():
    assert "<td>c | <code>d</code></td>" in markdown("| a | b |\n|:--|--:|\n| c \\| `d` |\n\nAfter.")
    assert '<li value="7">' in markdown("1. a\n7. b")


def test_invisible_characters_show_in_code_but_spelling_is_left_alone():
    assert highlighted("a.py", ["is\u200d_admin\u2060"])[0].striptags() == r"is\u200d_admin\u2060"
    spelt = "\u26a0\ufe0f \U0001f469\u200d\U0001f4bb \u0645\u06cc\u200c\u0631\u0648\u0645"
    assert inert(spelt) == spelt
    assert inert("\u26a0\ufe0f\ufe0f") == "\u26a0\ufe0f\\ufe0f"


def test_a_file_that_becomes_a_link_shows_every_line_and_the_gate_says_how_much_there_is(world, tab):
    world.register({"src/big.py": "".join(f"check_{number}()\n" for number in range(400))})
    world.git("checkout", "-q", "-b", "linked")
    (world.repo / "src/big.py").unlink()
    (world.repo / "src/big.py").symlink_to("greeting.txt")
    world.git("commit", "-qam", "Link it")
    world.git("checkout", "-q", "main")
    at_gate(tab, world.reach("pr", world.new("--branch", "linked", "--author", "person")))
    expect(tab.sheet.locator(".decide")).to_contain_text("300 of 406 lines")
    removed = tab.sheet.locator(".line.removed").count()
    tab.sheet.get_by_role("link", name="Next", exact=True).first.click()
    expect(tab.sheet.locator(".line.added")).to_contain_text("greeting.txt")
    assert removed + tab.sheet.locator(".line.removed").count() == 400


def test_comments_follow_their_lines_through_an_edit_or_are_sent_as_outdated(world, tab):
    world.script(capture_intent=intent("Kept.\nReworded.\n"))
    change = at_gate(tab, world.register().reach("intent"))
    tab.link("Comment on lines").click()
    comment_on(tab, 1, "About the first")
    comment_on(tab, 2, "About the second")
    tab.button("Edit").click()
    tab.fill("Edit", "Save", Markdown="New.\nOther.\nKept.\n")
    expect(tab.sheet.locator(".card", has_text="Your outdated comments")).to_contain_text("About the second")
    expect(tab.sheet.locator(".line:has-text('Kept.') + .remark")).to_contain_text("About the first")
    tab.button("Rework (2)").click()
    tab.fill("Send it back", "Send back")
    tab.sees("Sent back")
    assert world.bob("show", change["id"])["comments"][-1]["text"] == (
        "On intent.md:3\n> Kept.\nAbout the first\n\nOn intent.md:2\n> Reworded.\nAbout the second"
    )


def test_the_pr_gate_leads_with_its_purpose_keeps_comments_and_loses_no_finding(world, tab):
    findings = [
        {"severity": "minor", "message": "In another file", "path": "README.md", "line": 1},
        {"severity": "minor", "message": "In no file"},
    ]
    world.script(routine_review={"output": {"verdict": "approve", "summary": "Looked.", "findings": findings}})
    change = at_gate(tab, world.register().reach("pr"))
    purpose = tab.sheet.locator("section.card").first
    expect(purpose).to_contain_text("Greet people properly.")
    expect(purpose).to_contain_text("1 file+1")
    expect(tab.sheet.locator(".chip.simulated")).to_have_count(1)
    comment_on(tab, 1, "Shout it")
    world.commit({"README.md": "Moved.\n"})
    world.bob("show", change["id"])
    assert at_gate(tab, world.wait(change))["gate"]["digest"] != change["gate"]["digest"]
    expect(tab.sheet.locator(".line.added + .remark")).to_contain_text("Shout it")
    tab.open(f"view=change&change={change['id']}&tab=diff")
    for text in ("Findings outside the diff", "In another file", "In no file"):
        tab.sees(text)


def test_an_unreadable_gate_leaves_the_list_and_can_be_cancelled(world, tab):
    world.script(capture_intent=[intent("Lost.\n"), {"when": "Sound one", **intent("Sound.\n")}])
    lost = world.register().reach("intent")
    world.reach("intent", world.new(title="Sound one"))
    Path(lost["artifacts"][0]["file"]).unlink()
    tab.open("view=inbox")
    tab.sees("is missing or altered")
    expect(tab.link("Sound one")).to_be_visible()
    expect(tab.button("Approve")).to_have_count(0)
    tab.button("Cancel").click()
    tab.fill("Cancel this change?", "Cancel the change")
    tab.sees("Cancelled: Say hello")


def test_a_gate_pushed_to_an_idle_inbox_is_not_seen_until_someone_is_there(world, tab):
    def looks():
        return str(world.sql("select type from events")).count("gate.seen")

    tab.open("view=inbox")
    tab.sees("Nothing waits for you")
    world.register().reach("intent")
    tab.sees("Greet people properly.")
    assert looks() == 0
    assert tab.sheet.locator(".keys kbd:visible").all_inner_texts() == ["a", "r", "x"]
    tab.sheet.get_by_text("Greet people properly.").click()
    until(lambda: looks() == 1)


def test_lapsed_trust_is_renewed_where_it_stops_the_person(world, tab):
    at_gate(tab, world.register().reach("intent"))
    world.configure(trust=False, checks={"test": ["true"]})
    tab.button("Approve").click()
    tab.button("Review and trust").click()
    tab.fill("Trust this repository", "Trust")
    tab.sees("is trusted")
    tab.button("Approve").click()
    tab.sees("Approved: Say hello")


def test_a_blocked_change_labels_its_reruns_and_can_be_cancelled_from_the_inbox(world, tab):
    world.script(build={"sh": "echo broken > src/greeting.txt"})
    world.register(budgets={"max_rework_rounds": 0}).blocked("rework_limit", world.new("--quick"))
    tab.open("view=inbox")
    tab.sees("run 2")
    tab.sees("Grant one more with “Resume”, steer it with “Rework”, or end it with “Cancel”.")
    tab.button("Cancel").click()
    tab.fill("Cancel this change?", "Cancel the change")
    tab.sees("Cancelled: Say hello")


def test_every_way_on_is_offered():
    change = {"id": "c", "blocked": {"reason": "untrusted"}, "can_review": False, "checks": {}, "can_rework_to": []}
    change |= {"pull_request": None, "repository": "r"}
    ways = ways_on(change | {"can_waive": [f"finding:f{number}" for number in range(1, 10)]})
    assert ways[0].striptags() == "Review and trust"
    assert "3 more to waive" in html(ways)
    assert "Waive finding f9" in html(ways)


def test_the_inbox_warns_when_nothing_can_be_recorded(world, tab):
    world.register().reach("intent")
    tamper(world, "delete from events where seq > (select max(seq) - 2 from events)")
    world.bob("status")
    tab.open("view=inbox")
    expect(tab.sheet.locator("h1").first).to_have_text("Inbox")
    tab.sees("Nothing is recorded until it is settled")
