"""The pull request, grants and effects in the dashboard, in the system's Chromium."""

from playwright.sync_api import expect

from tests.support.browser import Tab, chromium, dashboard
from tests.support.github.fake import FakeGitHub


def test_from_a_missing_grant_through_a_lost_request_to_a_merge_by_a_person(world, tmp_path):
    log = tmp_path / "dashboard.log"
    with FakeGitHub(tmp_path) as fake, chromium() as browser:
        fake.register(world, landing="github", github={"poll_seconds": 3600})
        world.commit_on("topic", {"src/greeting.txt": "hello\n"})
        change = world.blocked("grant", world.new("--branch", "topic"))
        fake.drop_reply("open_pull", done=False)
        with dashboard(world.env, log) as url:
            tab = Tab(browser, url)
            tab.open("view=inbox")
            tab.button("Grant push").click()
            tab.fill("Give a grant", "Grant")
            tab.button("Look again").click()
            tab.sees("Still uncertain: open pull")
            tab.link("Say what happened").click()
            tab.button("Resolve").click()
            dialog = tab.fill("Say what happened", How_you_know="I looked.")
            dialog.get_by_role("combobox").click()
            tab.page.get_by_role("option", name="It did not happen").click()
            tab.fill("Say what happened", "Record")
            tab.sees("Resolved: open pull")

            world.bob("resume", change["id"])
            tab.open("view=inbox")
            expect(tab.link("Review on GitHub")).to_have_attribute("href", "https://github.com/acme/widgets/pull/1")
            tab.sees("It needs a code owner's approval.")
            expect(tab.sheet.get_by_role("button", name="Approve")).to_have_count(0)

            fake.commit({"other.txt": "x\n"})
            fake.merge(1)
            tab.open(f"view=change&change={change['id']}")
            tab.sees("Not met when it merged: The pr gate has no approval")
            expect(tab.button("Go on, with this on record")).to_be_visible()

            tab.open("view=operations&tab=github")
            tab.button("Run preflight").click()
            tab.sees("main is not protected")
            tab.button("Revoke push").click()
            expect(tab.button("Grant push")).to_be_visible()
            assert tab.errors == []
    assert "Traceback" not in log.read_text()
