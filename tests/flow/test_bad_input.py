"""Bad input gets one message with the place and the remedy, and leaves no half-made change."""

import pytest

CONFIG = ".bobsled/config.yaml"


def nothing_was_made(world):
    return (
        world.bob("status", cwd=world.root)["changes"] == [] and world.git("for-each-ref", "refs/heads/bobsled") == ""
    )


@pytest.mark.parametrize(
    ("config", "status", "parts"),
    [
        (
            "checks: {test: 'true'}\nbudgets:\n  change_ud: 3\n",
            2,
            [CONFIG, "line 3", "budgets.change_ud", "change_usd"],
        ),
        (
            "routes:\n  default: {runner: codex, model: '${MODEL}'}\n",
            2,
            [CONFIG, "line 2", "routes.default.model", "Export MODEL"],
        ),
        ("routes:\n  default: {runner: gemini, model: x}\n", 2, [CONFIG, "line 2", "gemini", "claude, codex, copilot"]),
        ("checks:\n\ttest: x\n", 2, [CONFIG, "line 2", "indent with spaces"]),
        ("checks: {test: 'true'}\n", 2, [CONFIG, "capture_intent", "default"]),
        (
            "routes:\n  default: {runner: claude, model: x}\nrunners:\n  claude: {executable: /nowhere/claude}\n",
            3,
            [CONFIG, "line 4", "runners.claude", "/nowhere/claude"],
        ),
        ("environments:\n  default: {execution: native}\n", 2, [CONFIG, "line 2", "allow_native"]),
        ("environments:\n  default: {execution: docker}\n", 2, [CONFIG, "line 2", "needs `image`"]),
    ],
)
def test_a_bad_config_is_one_message(world, config, status, parts):
    world.register().commit({CONFIG: config})
    world.run("repo", "trust")
    message = world.error("new", "Say hello", status=status)["message"]
    assert [part for part in parts if part not in message] == [], message
    plain = world.run("new", "Say hello")
    assert (plain.returncode, plain.stdout, plain.stderr) == (status, "", f"error: {message}\n")
    assert nothing_was_made(world)


def test_a_runner_missing_from_path_is_named(world):
    world.register(routes={"default": {"runner": "codex", "model": "gpt-5"}})
    message = world.error("new", "Say hello", status=3)["message"]
    assert all(part in message for part in (CONFIG, "routes.default.runner", "codex", "PATH")), message
    assert nothing_was_made(world)


def test_what_is_not_a_usable_repository_is_refused(world):
    plain = world.root / "plain"
    plain.mkdir()
    for command in (["repo", "add", plain], ["new", "X", "--repo", plain], ["status", "--repo", world.root / "absent"]):
        assert world.error(*command, status=2)["code"] == "not_a_repository"
    for command in (["repo", "add", "."], ["new", "X"]):
        assert "Make a first commit" in world.error(*command, status=2)["message"]
    world.commit({"README.md": "Hi."})
    assert "`bobsled init`, and then `bobsled repo add" in world.error("new", "X", status=2)["message"]
    assert CONFIG in world.error("repo", "add", ".", "--trust", status=2)["message"]
    assert world.bob("repo", "list") == {"repositories": []}


def test_bad_arguments_are_refused(world):
    world.register()
    (world.root / "utf16.md").write_text("An intent.", encoding="utf-16")
    world.commit_on("forged", {".bobsled/changes/x/approvals/a1-pr.json": "{}"})
    for arguments in (
        ["new", "  "],
        ["new", "x" * 300],
        ["new", "X", "--intent", "absent.md"],
        ["new", "X", "--intent", "-"],
        ["new", "X", "--intent", world.root / "utf16.md"],
        ["new", "X", "--branch", "absent"],
        ["new", "X", "--branch", "forged"],
        ["new", "X", "--branch", "main", "--author", "me"],
        ["new", "X", "--author", "person"],
        ["new", "X", "--risk", "scary"],
        ["new", "X", "--fixes", "absent"],
        ["show", "absent"],
        ["frobnicate"],
    ):
        assert world.error(*arguments, status=2)["message"].endswith(".")
    assert nothing_was_made(world)


def test_a_plan_edit_with_broken_tasks_changes_nothing(world):
    change = world.register().reach("plan")
    text = "Plan.\n\n```yaml tasks\n- id: a\n  title: A\n  owned_paths: [../outside]\n  acceptance: Done.\n```\n"
    message = world.error("edit", change["id"], "plan", "--file", "-", stdin=text, status=2)["message"]
    assert "line 6" in message
    assert world.bob("show", change["id"])["gate"] == change["gate"]


def test_a_wrong_stage_name_or_model_and_a_deleted_branch_are_explained(world):
    change = world.register().reach("intent")
    rework = ("rework", change["id"], "--digest", change["gate"]["digest"], "--comment", "Again.", "--to")
    assert "intent, spec, plan, build" in world.error(*rework, "biuld", status=2)["message"]
    assert "cannot go back to build. Use --to intent." in world.error(*rework, "Build", status=3)["message"]
    assert "cannot be a model's name" in world.error("trial", "maker", "--model", " gpt", status=2)["message"]
    assert "'v1 final' does not" in world.error("release", change["id"], "--tag", "v1 final", status=2)["message"]
    world.bob("cancel", change["id"])
    world.git("branch", "-D", change["branch"])
    world.git(*world.error("checkout", change["id"], status=3)["message"].split("`")[1].split()[1:])
    assert world.bob("checkout", change["id"])["branch"] == change["branch"]


def test_a_repository_with_live_changes_cannot_be_removed(world):
    change = world.register().reach("intent")
    assert change["id"] in world.error("repo", "remove", status=3)["message"]
    world.bob("cancel", change["id"])
    world.bob("repo", "remove")
    assert world.bob("repo", "list") == {"repositories": []}
    assert not world.bob("repo", "add", ".")["trusted"]


def test_a_branch_named_bobsled_and_a_partial_clone_are_explained(world):
    world.register().git("branch", "bobsled")
    assert "git branch -m" in world.error("new", "X", status=2)["message"]
    world.commit({"README.md": "A second version."})
    world.git("config", "uploadpack.allowFilter", "true")
    partial = world.root / "partial"
    world.git("clone", "-q", "--filter=blob:none", f"file://{world.repo}", str(partial))
    remedy = world.error("repo", "add", partial, "--trust", status=3)["message"].split("`")[1]
    for command in remedy.split(" && "):
        world.git(*command.split()[1:], cwd=partial)
    assert world.bob("repo", "add", partial, "--trust")["trusted"]
