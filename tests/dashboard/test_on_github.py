"""Issues, releases and syncing from the dashboard, against the simulated GitHub."""

from playwright.sync_api import expect

from tests.support.browser_github import at_its_pull_request, merge, protected
from tests.support.github.fake import FakeGitHub


def test_a_release_is_granted_and_published_an_issue_taken_up_and_the_metrics_synced(world, tab):
    with FakeGitHub(world.root) as fake:
        protected(world, fake)
        merge(world, fake, change := at_its_pull_request(world))
        (asset := world.root / "app.tar.gz").write_bytes(b"built")
        tab.open(f"view=change&change={change['id']}")
        tab.button("Publish a release").click()
        tab.fill("Publish a release", "Publish", Tag="v1", Files_to_attach=f"{asset}\n")
        tab.fill("Publish a release", "Grant release")
        tab.fill("Give a grant", "Grant")
        tab.fill("Publish a release", "Publish")
        expect(tab.sheet.locator(".told")).to_contain_text("Published v1 (simulated)")
        assert ([release["draft"] for release in fake.releases.values()], len(fake.assets)) == ([False], 1)

        tab.open("view=operations")
        tab.button("Sync now").click()
        tab.sees("New or changed: 1 pull requests")

        issue = fake.open_issue("Greet in Welsh", "Please.")
        tab.open("view=mission")
        tab.button("New change").click()
        tab.fill("New change", "Start", GitHub_issue=f"#{issue}")
        expect(tab.sheet.locator("h1")).to_have_text("Greet in Welsh")
        tab.context.close()
        world.bob("stop")
