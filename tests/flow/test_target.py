"""A target that moves, and landing beside a person's work."""

import shutil
from pathlib import Path

import pytest

from tests.support.world import fresh, plan, roles


def test_a_moved_target_reopens_the_pr_gate_and_carries_an_untouched_review(world):
    before = world.register().reach("pr")
    moved = world.commit({"README.md": "Moved on.\n"})
    assert world.bob("status")["changes"][0]["gate"]["stale"]
    assert (
        world.error("approve", before["id"], "--digest", before["gate"]["digest"], status=3)["code"] == "stale_digest"
    )
    assert world.git("rev-parse", "main") == moved
    after = world.wait(before)
    assert after["gate"]["digest"] != before["gate"]["digest"]
    assert after["gate"]["reopened_because"].startswith("main moved from ")
    assert moved[:12] in after["gate"]["reopened_because"]
    assert after["changed_paths"] == ["src/greeting.txt"]
    assert after["attempts"] == before["attempts"]
    assert [(r["outcome"], r["base"]) for r in fresh(after["receipts"])] == [("carried", moved), ("passed", moved)]
    assert len(world.sql("select * from events where type = 'review.carried'")) == 1
    assert world.approve(after)["state"] == "completed"
    assert (world.repo / "README.md").read_text() == "Moved on.\n"


@pytest.mark.parametrize("why", ["high risk", "touched", "policy"])
def test_a_review_is_not_carried_when_it_may_no_longer_hold(world, why):
    before = world.register().reach("pr", world.new("--risk", "high" if why == "high risk" else "routine"))
    if why == "touched":
        world.commit({"src/greeting.txt": "for a while\n"})
        world.commit({"src/greeting.txt": "hi\n"})
    else:
        world.commit({".bobsled/policies/tone.md" if why == "policy" else "README.md": "Be kind.\n"})
    assert roles(world.wait(before)).count("routine_review") == 2


def test_checks_run_on_the_merge_and_not_on_the_branch(world):
    check = ["sh", "-c", "! (test -e rule && grep hello src/greeting.txt)"]
    world.script(
        build=[{}, {"when": "Feedback to address (check)", "sh": "test -e rule && echo hey > src/greeting.txt"}]
    )
    change = world.register(checks={"test": check}).reach("pr")
    world.commit({"rule": "Never say hello.\n"})
    assert world.reach(None, change)["rounds_used"] == 1
    assert (world.repo / "src/greeting.txt").read_text() == "hey\n"


def test_a_conflict_goes_to_the_builder_without_using_a_round(world):
    world.script(
        build=[
            {},
            {
                "when": "conflict with the target",
                "sh": "grep -x -e hello -e howdy src/greeting.txt > x; mv x src/greeting.txt",
            },
        ]
    )
    change = world.register().reach("pr")
    world.commit({"src/greeting.txt": "howdy\n"})
    assert world.reach(None, change)["rounds_used"] == 0
    assert (world.repo / "src/greeting.txt").read_text() == "hello\nhowdy\n"


def test_conflict_markers_never_reach_the_branch(world):
    world.script(build=[{}, {"when": "What builders reported", "sh": "true"}])
    change = world.register().reach("pr")
    world.commit({"src/greeting.txt": "howdy\n"})
    assert "conflict markers" in world.blocked("rework_limit", change)["blocked"]["message"]
    assert world.git("show", f"{change['branch']}:src/greeting.txt") == "hello"


def test_queued_changes_land_one_by_one_each_verified_once_more(world):
    world.script(build={"sh": "echo $0 > src/$0.txt"})
    world.register(checks={"test": ["sleep", "0.5"]})
    waiting = [world.reach("pr", change) for change in [world.new("--quick") for _ in range(4)]]
    for change in waiting:
        world.approve(change, "--queue")
    landed = [world.wait(change) for change in waiting]
    assert [change["state"] for change in landed] == ["completed"] * 4
    assert [len([r for r in change["receipts"] if r["kind"] == "check"]) for change in landed] == [1, 2, 2, 2]
    for change in landed:
        assert fresh(change["receipts"])[-1]["base"] == world.git("rev-parse", f"{change['landed_commit']}^1")
        assert roles(change).count("routine_review") == 1


def test_a_queued_approval_lapses_when_the_review_does(world):
    world.script(build={"sh": "sed -i 1s/a/A/ src/lines.txt"})
    change = world.register({"src/lines.txt": "a\nb\nc\nd\ne\n"}).reach("pr")
    moved = world.commit({"src/lines.txt": "a\nb\nc\nd\nE\n"})
    world.approve(change, "--queue")
    after = world.wait(change)
    assert (after["gate"]["name"], after["approvals"][-1]["stale"]) == ("pr", True)
    assert world.git("rev-parse", "main") == moved


def test_landing_keeps_unrelated_work_in_a_dirty_checkout_and_runs_no_hook(world):
    change = world.register().reach("pr")
    (world.repo / "README.md").write_text("Staged.\n")
    world.git("add", "README.md")
    (world.repo / "README.md").write_text("Unstaged.\n")
    (world.repo / "notes.txt").write_text("Untracked.\n")
    for name in ("post-merge", "reference-transaction"):
        hook = world.repo / ".git/hooks" / name
        hook.write_text(f"#!/bin/sh\ntouch {world.root}/hook-ran\n")
        hook.chmod(0o755)
    assert world.approve(change)["state"] == "completed"
    assert not (world.root / "hook-ran").exists()
    assert world.git("status", "--porcelain") == "MM README.md\n?? notes.txt"
    assert (world.repo / "README.md").read_text() == "Unstaged.\n"


@pytest.mark.parametrize("name", ["src/greeting.txt", "src/new.txt", "src/ignored.txt"])
def test_landing_blocks_rather_than_overwrite_anything(world, name):
    world.script(build={"sh": "for f in greeting new ignored; do echo hello > src/$f.txt; done"})
    change = world.register().reach("pr")
    base = world.git("rev-parse", "main")
    world.git("config", "merge.autoStash", "true")
    (world.repo / ".git/info/exclude").write_text("ignored.txt\n")
    (world.repo / name).write_text("Mine.\n")
    world.approve(change)
    assert name in world.blocked("checkout", change)["blocked"]["message"]
    assert ((world.repo / name).read_text(), world.git("rev-parse", "main")) == ("Mine.\n", base)
    world.git("stash", "--all")
    assert world.bob("resume", change["id"])["state"] == "completed"


def test_landing_moves_a_target_that_is_not_checked_out(world):
    world.register().git("branch", "release")
    world.configure(trust=False, target_branch="release")
    world.git("branch", "-f", "release")
    world.bob("repo", "trust")
    main = world.git("rev-parse", "main")
    assert world.reach(None)["target"] == "release"
    assert (world.git("show", "release:src/greeting.txt"), world.git("rev-parse", "main")) == ("hello", main)
    assert world.git("status", "--porcelain") == ""


def test_a_person_may_work_in_the_branch_while_bobsled_commits_to_it(world):
    world.script(implementation_plan=plan("src", "README.md"))
    change = world.register().reach("plan")
    folder = Path(world.bob("checkout", change["id"])["path"])
    (folder / "README.md").write_text("My edit.\n")
    world.reach("pr", change)
    world.git("commit", "-qam", "Mine", cwd=folder)
    world.reach(None, change)
    assert (world.repo / "README.md").read_text() + (world.repo / "src/greeting.txt").read_text() == "My edit.\nhello\n"


@pytest.mark.parametrize("gate", ["intent", "pr"])
def test_commits_taken_off_the_target_do_not_come_back_with_a_change(world, gate):
    world.register().commit({"src/leak.txt": "A mistake.\n"})
    change = world.reach(gate, world.new("--intent", "-", stdin="Say hello."))
    world.git("reset", "-q", "--hard", "HEAD~1")
    assert "rewritten" in world.blocked("repository", change)["blocked"]["message"]


def test_a_deleted_branch_is_restored(world):
    change = world.register().reach("spec")
    world.git("branch", "-D", change["branch"])
    world.git("reflog", "expire", "--expire=now", "--all")
    world.git("gc", "-q", "--prune=now")
    assert world.reach(None, change)["state"] == "completed"
    world.git("fsck", "--strict")


def test_a_change_whose_repository_is_gone_blocks_and_can_be_cancelled(world):
    change = world.register().reach("spec")
    shutil.rmtree(world.repo)
    (listed,) = world.bob("inbox", cwd=world.root)["changes"]
    assert (listed["blocked"]["reason"], "is gone" in listed["blocked"]["message"]) == ("repository", True)
    assert world.bob("cancel", change["id"], cwd=world.root)["state"] == "cancelled"


def test_a_shallow_clone_works(world):
    world.register().bob("repo", "remove")
    source = world.repo.rename(world.root / "source")
    world.git("clone", "-q", "--depth=1", f"file://{source}", str(world.repo), cwd=world.root)
    world.bob("repo", "add", ".", "--trust")
    world.configure(checks={"test": ["git", "log", "--oneline"]})
    assert world.reach(None)["state"] == "completed"


def test_a_brought_branch_may_have_its_conflict_in_a_protected_file_resolved(world):
    world.script(build={"sh": "echo both > .ci/run"})
    world.register({".ci/run": "old\n"}).commit_on("feature", {".ci/run": "ours\n"})
    world.commit({".ci/run": "theirs\n"})
    change = world.reach("pr", world.new("--branch", "feature", "--author", "person"))
    assert (change["rounds_used"], change["attempts"][0]["conflicts"]) == (0, [".ci/run"])
    assert ".ci/run" in world.run("show", change["id"]).stdout


def test_a_person_can_do_by_hand_what_the_builder_was_refused(world):
    world.script(build={"sh": "echo mine > README.md"})
    change = world.register(budgets={"max_rework_rounds": 0}).blocked("rework_limit")
    world.commit_on(change["branch"], {"src/greeting.txt": "by hand\n"})
    assert roles(world.reach("pr", change)).count("build") == 1
    assert world.bob("diff", change["id"])["paths"] == ["src/greeting.txt"]


def test_rebasing_the_branch_makes_nobody_an_author(world):
    before = world.register().reach("pr")
    world.commit({"README.md": "Moved on.\n"})
    folder = Path(world.bob("checkout", before["id"])["path"])
    shutil.rmtree(folder)
    assert world.bob("checkout", before["id"])["path"] == str(folder)
    world.git("rebase", "-q", "main", cwd=folder)
    after = world.wait(before)
    assert (after["authors"], after["attempts"]) == (before["authors"], before["attempts"])
    assert after["gate"]["digest"] != before["gate"]["digest"]


def test_landing_does_not_undo_an_uncommitted_deletion(world):
    change = world.register().reach("pr")
    (world.repo / "src/greeting.txt").unlink()
    assert world.approve(change)["blocked"]["reason"] == "checkout"
    assert not (world.repo / "src/greeting.txt").exists()


def test_a_config_cannot_move_the_target_without_trust(world):
    world.register().git("branch", "release")
    world.configure(trust=False, target_branch="release")
    assert "target_branch" in world.error("new", "X", status=3)["message"]


def test_a_checks_diff_with_its_base_shows_no_earlier_changes_records(world):
    only_the_greeting = ["sh", "-c", 'test "$(git diff --name-only $BOBSLED_BASE)" = src/greeting.txt']
    world.register({".bobsled/changes/earlier/intent.md": "Earlier.\n"}, checks={"test": only_the_greeting})
    assert world.reach("pr")["checks"] == {"test": "passed"}
