"""Policies as advice in prompts, and as rules on the diff."""

import json

from tests.support.world import fresh, plan, roles

SMALL = "---\nowner: lead@example.com\npaths: [src]\nrule: {max_changed_lines: 3}\n---\nKeep changes small.\n"


def test_advice_reaches_the_roles_and_paths_that_it_names_and_writing_reaches_all(world):
    files = {
        ".bobsled/policies/builders.md": "---\nroles: build\n---\nFor builders.",
        ".bobsled/policies/web.yaml": "paths: [web/**]\ntext: For the web.",
        ".bobsled/prompts/writing.md": "Write in Welsh.",
    }
    prompts = [world.prompt(attempt) for attempt in world.register(files).reach("pr")["attempts"]]
    assert ["For builders." in prompt for prompt in prompts] == [False, False, False, True, False]
    assert ["For the web." in prompt for prompt in prompts] == [True, True, True, False, False]
    assert all("Write in Welsh." in prompt for prompt in prompts)


def test_a_broken_rule_leaves_a_receipt_and_goes_back_to_the_builder(world):
    world.script(build=[{"sh": "seq 10 > src/greeting.txt"}, {"when": "11 lines change, and the limit is 3"}])
    files = {".bobsled/policies/small.md": SMALL, ".bobsled/policies/web.yml": "paths: web\nrule: {no_secrets: true}"}
    change = world.register(files).reach(None)
    assert [(r["kind"], r["name"], r["outcome"]) for r in change["receipts"][:5]] == [
        ("policy", "small", "failed"), ("policy", "web", "skipped"),
        ("policy", "small", "passed"), ("policy", "web", "skipped"), ("check", "test", "passed"),
    ]  # fmt: skip
    assert (change["state"], change["rounds_used"]) == ("completed", 1)
    assert (world.repo / f".bobsled/changes/{change['id']}/evidence/r3-policy-small.json").exists()


def test_only_its_owner_waives_a_rule(world):
    world.script(build={"sh": "seq 10 > src/greeting.txt"})
    change = world.register({".bobsled/policies/small.md": SMALL}, budgets={"max_rework_rounds": 0}).blocked(
        "rework_limit"
    )
    assert "the limit is 3" in world.run("show", change["id"]).stdout
    assert world.error("waive", change["id"], "small", "--reason", "Needed.", status=3)["code"] == "role"
    world.git("config", "user.email", "lead@example.com")
    world.bob("waive", change["id"], "policy:small", "--reason", "Needed.")
    change = world.reach("pr", change)
    assert (change["rules"], roles(change).count("build")) == ({"small": "waived"}, 1)
    assert [receipt["outcome"] for receipt in fresh(change["receipts"])] == ["failed", "passed", "passed"]


def test_weakening_a_rule_needs_trust_and_rewording_advice_does_not(world):
    world.register({".bobsled/policies/small.md": SMALL}).commit({".bobsled/policies/small.md": SMALL + "Please."})
    world.new()
    world.commit({".bobsled/policies/small.md": SMALL.replace("3", "3000")})
    assert "policy small" in world.error("new", "X", status=3)["message"]


def test_added_packages_are_listed_at_the_pr_gate(world):
    manifest = {"name": "app", "dependencies": {"left": "1"}}
    added = json.dumps(manifest | {"devDependencies": {"right": "^2"}})
    world.script(implementation_plan=plan("package.json"), build={"sh": f"echo '{added}' > package.json"})
    change = world.register({"package.json": json.dumps(manifest)}).reach("pr")
    assert change["dependencies"] == ["package.json: right ^2"]
    assert "right ^2" in world.run("show", change["id"]).stdout
