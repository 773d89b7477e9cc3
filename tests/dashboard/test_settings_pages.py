"""Drafts of routing, and the state of each repository, in Chromium."""

import threading
from types import SimpleNamespace

import pytest
from bobsled_dashboards import policies, starting
from bobsled_dashboards.desk import Desk
from bobsled_dashboards.feed import Feed
from bobsled_dashboards.inert import html
from playwright.sync_api import expect

from bobsled.client.transport import Client
from bobsled.errors import Refusal
from tests.support.world import until


def test_a_draft_is_marked_and_is_not_saved_over_a_config_that_changed_under_it(world, tab):
    world.register()
    tab.open("view=routing")
    tab.button("Edit budgets").click()
    tab.fill("Edit budgets", "Apply", US_dollars_for_each_change="40")
    tab.sees("25 → 40")
    save = tab.button("Save").evaluate("button => button.outerHTML")
    world.configure(budgets={"change_usd": 5})
    tab.sees("5 → 40")
    expect(tab.button("Keep my edits")).to_be_visible()

    # A click that was already on its way is refused by the control plane.
    tab.sheet.evaluate("(sheet, old) => { sheet.insertAdjacentHTML('beforeend', old); sheet.lastChild.click() }", save)
    tab.sees("Look at it again")
    assert world.bob("status")["changes"] == []
    tab.button("Keep my edits").click()
    tab.sees("You have unsaved edits")
    tab.button("Save").first.click()
    expect(tab.button("Approve and land")).to_be_visible()


def test_a_draft_that_no_longer_fits_leaves_the_page_usable(world, tab):
    runners = world.config["runners"]
    world.register(runners=runners | {"third": runners["maker"]})
    tab.open("view=routing")
    tab.button("Edit build").click()
    tab.fill("Edit a route", "Apply", Fallbacks="third/x")
    tab.sees("fallback: none → fallback: third/x")
    world.configure(runners=runners)
    tab.sees("Your unsaved edits no longer fit")
    expect(tab.button("Discard")).to_be_visible()
    tab.button("Edit build").click()
    tab.fill("Edit a route", "Apply", Model="gpt-5.5")
    tab.sees("maker/gpt-5 → maker/gpt-5.5")
    tab.button("Discard").click()
    expect(tab.sheet.get_by_text("unsaved")).to_have_count(0)


def test_each_repository_has_its_own_run_of_the_adapter_suite():
    may_end = threading.Event()

    def work(operation, repo):
        if operation == "controls":
            return {"controls": [], "adapter_results": []}
        may_end.wait(60)
        raise Refusal("untrusted", "It went wrong.")

    listed = {"repositories": [{"id": name, "path": f"/{name}"} for name in ("one", "two")]}
    feed = Feed(SimpleNamespace(work=work, call=lambda _: listed))
    one, two = (Desk(feed, {"view": "policies", "repo": name}, print) for name in ("one", "two"))
    policies.run_adapter_suite(one, "/one")
    assert ["Run it" in html(policies.draw(desk)) for desk in (one, two)] == [False, True]
    may_end.set()
    until(lambda: not feed.jobs["adapter suite", "/one"].running)
    assert ["It went wrong." in html(policies.draw(desk)) for desk in (one, two)] == [True, False]


def test_trust_that_has_lapsed_is_shown_and_can_be_given_again(world, tab):
    world.register().reach("intent")
    tab.button("Settings").click()
    tab.fill("This repository's trusted settings", "Done")
    expect(tab.link("Say hello")).not_to_contain_text("risk")
    world.configure(trust=False, checks={"test": ["true"]})
    tab.open("view=mission&list=live")
    expect(tab.sheet.get_by_text("needs trust")).to_have_count(2)
    tab.button("Read and trust").click()
    tab.sees("new or changed")
    tab.fill("Trust this repository's settings", "Trust")
    expect(tab.sheet.get_by_text("needs trust")).to_have_count(0)

    world.commit({".bobsled/config.yaml": "checks: ["})
    tab.open("view=mission")
    tab.sees("config not usable")
    world.repo.rename(world.root / "moved")
    tab.open("view=mission&list=ended")
    tab.sees("None has ended")


def test_a_repository_is_removed_once_it_has_no_live_change(world, tab):
    change = world.register().reach("intent")
    tab.button("Remove repo").click()
    tab.fill("Remove this repository?", "Remove")
    tab.sees("It has live changes")
    world.bob("cancel", change["id"])
    tab.fill("Remove this repository?", "Remove")
    tab.sees("None is registered")


def test_a_first_config_is_confirmed_only_as_it_was_previewed(world):
    world.commit({"src/greeting.txt": "hi\n"})
    world.bob("repo", "add", str(world.repo))
    asked = []
    starting.set_up(Desk(Feed(Client(world.home, guest=True)), {}, asked.append), str(world.repo))
    values = {"check": "true", "setup": "", "runner": "claude", "model": "sonnet", "key": ""}
    asked[0].preview(values)
    with pytest.raises(Refusal, match="not the config that you were shown"):
        asked[0].send(values | {"check": "false"})
    assert not (world.repo / ".bobsled").exists()
