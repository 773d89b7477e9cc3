"""Faults that users of similar tools have reported, which no other file's subject covers."""

import subprocess
import sys

import pytest

from tests.support.github.team import soak
from tests.support.sites import write_program
from tests.support.world import roles, until, verdict

_TRUST_OFTEN = """
import os, sys
from bobsled.client.transport import Client
client = Client()
for _ in range(200):
    client.work("repo_trust", repo=os.getcwd())
"""


@soak
def test_two_client_processes_make_one_chain_of_400_events(world):
    before = world.register().bob("ledger", "verify")["events"]
    argv = [sys.executable, "-c", _TRUST_OFTEN]
    clients = [subprocess.Popen(argv, cwd=world.repo, env=world.env) for _ in range(2)]
    assert [client.wait() for client in clients] == [0, 0]
    after = world.bob("ledger", "verify")
    assert (after["ok"], after["events"] - before) == (True, 400)


def test_a_reviewer_that_was_denied_five_times_has_not_reviewed(world):
    denials = [f"Read src/file-{number}" for number in range(5)]
    world.script(routine_review={"output": "No findings.", "result": {"permission_denials": denials}})
    change = world.register().blocked("runner_output", world.new("--quick"))
    assert (change["attempts"][-1]["failure"]["kind"], change["reviews"]) == ("denied", [])
    assert all(denial in change["blocked"]["message"] for denial in denials)


@pytest.mark.parametrize(("status", "reason"), [(429, "quota"), pytest.param(403, "login", marks=soak)])
def test_a_reviewers_error_dressed_as_an_approval_keeps_the_gate_shut(world, status, reason):
    error = {"subtype": "success", "is_error": True, "api_error_status": status, "result": "The provider's words."}
    world.script(routine_review=verdict("approve") | {"model": "<synthetic>", "result": error})
    change = world.approve(world.register().wait(world.new("--quick")))
    change = until(lambda: (shown := world.bob("show", change["id"]))["blocked"] and shown)
    review = change["attempts"][-1]
    assert (review["role"], review["failure"]["kind"], review["resolved_models"]) == ("routine_review", reason, [])
    assert (change["blocked"]["reason"], change["gate"], change["reviews"]) == (reason, None, [])


def test_an_artifact_says_which_model_answered_for_a_misspelt_one(world):
    world.script(capture_intent={"model": "gpt-4o"})
    change = world.register(routes={"default": {"runner": "maker", "model": "gtp-5"}}).reach("intent")
    assert "intent.md, by maker/gtp-5 (served: gpt-4o)" in world.run("show", change["id"]).stdout
    provenance = world.git("show", f"{change['branch']}:.bobsled/changes/{change['id']}/intent.provenance.json")
    assert ('"model":"gtp-5"' in provenance, '"resolved_models":["gpt-4o"]' in provenance) == (True, True)


def test_a_runner_that_dies_at_launch_is_named_with_its_words_before_any_workspace_is_made(world):
    program = write_program(world.root / "path/bin/codex", "echo 'cannot find module' >&2; exit 1")
    world.env["DUMMY_KEY"] = "dummy-key-1234"
    runners = {"codex": {"credential_env": "DUMMY_KEY"}}
    world.register(runners=runners, routes={"default": {"runner": "codex", "model": "gpt-5"}})
    message = world.error("new", "Say hello", status=3)["message"]
    assert (str(program) in message, "cannot find module" in message) == (True, True)
    assert [*world.home.glob("work/*"), *world.home.glob("mirrors/*/pool/*")] == []


def test_without_git_lfs_a_change_blocks_before_its_builder_starts_and_leaves_no_workspace(world):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"
    world.script(build={"say": "The builder started."})
    # Where git-lfs is installed, the system's settings would make the commit run it.
    world.env["GIT_CONFIG_NOSYSTEM"] = "1"
    world.register({".gitattributes": "*.png filter=lfs -text\n", "a.png": pointer})
    change = world.blocked("environment", world.new("--quick"))
    assert "a.png is stored in Git LFS, and git-lfs is not on PATH" in change["blocked"]["message"]
    assert (roles(change).count("build"), "The builder started." in world.log(change)) == (1, False)
    until(lambda: not list(world.home.glob("work/*")))
