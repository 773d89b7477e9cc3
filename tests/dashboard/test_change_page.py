"""What a person is told of a change: what moved it on, how it ended, and whether it waits for them."""

import subprocess
import sys

import pytest
from playwright.sync_api import expect

from bobsled.client.transport import Client


def test_each_stage_says_what_moved_it_on_and_an_ended_change_says_how_it_ended(world, tab):
    world.git("config", "user.name", name := "Ada")
    rejected = world.register().reach("pr", world.new("--quick"))
    world.bob("reject", rejected["id"], "--digest", rejected["gate"]["digest"], "--reason", "Not this year.")
    tab.open(f"view=change&change={rejected['id']}")
    expect(tab.sheet.locator(".banner")).to_contain_text(f"Rejected at the pr gate by {name} on ")
    tab.sees("Reason: Not this year.")
    expect(tab.sheet.locator("tbody tr > td:last-child")).to_contain_text(
        ["drafted as one", "drafted as one", "Approved", "Every task built", "Checks passed", "Reviews passed"]
    )

    cancelled = world.reach("intent")
    world.bob("cancel", cancelled["id"])
    tab.open(f"view=change&change={cancelled['id']}")
    expect(tab.sheet.locator(".banner")).to_contain_text(f"Cancelled at the intent gate by {name} on ")


@pytest.mark.parametrize(("holder", "notified"), [("me@example.com", True), ("other@example.com", False)])
def test_a_gate_notifies_only_those_who_hold_it(world, holder, notified):
    world.git("config", "user.email", "me@example.com")
    world.register(roles={"product_owner": [holder]}).reach("intent")
    news = Client(world.home, guest=True).call("pulse", after=0, seconds=0)["news"]
    assert [item["needs_a_person"] for item in news if "gate" in item["said"]] == [notified]


def test_the_dossier_is_made_without_loading_the_web_framework():
    code = "import sys, bobsled_dashboards.dossier; print({'panel', 'bokeh', 'tornado'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
