"""`init`, `interview`, `doctor` and `scaffold`."""

import json
import os
import pty
import shlex
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from bobsled.errors import InvalidInput
from bobsled.onboarding import audit_workflow, manifest
from bobsled.onboarding.doctor import doctor
from bobsled.onboarding.init import init
from bobsled.onboarding.interview import Interview, answers_in
from bobsled.onboarding.machine import Machine
from bobsled.onboarding.questions import QUESTIONS
from bobsled.onboarding.scaffold import scaffold
from bobsled.onboarding.unexpanded import working_config
from bobsled.project.snapshot import snapshot_of_working_copy
from tests.support.programs import require
from tests.support.world import BOBSLED, PYTHON, World

ROOT = Path(__file__).resolve().parents[2]
CONFIG, ADVICE = ".bobsled/config.yaml", ".bobsled/policies/go.md"
OWN_AGENT = {"runners": "mine='/bin/sh -c true'", "builder": "mine/m"}
# Read on import, while HOME is still the developer's.
RUSTUP_HOME = os.environ.get("RUSTUP_HOME") or str(Path.home() / ".rustup")


@pytest.fixture
def world(tmp_path):
    made = World(tmp_path)
    made.commit({"Makefile": "test:\n\t./run-tests\n", "docs/design.md": "Small parts.\n"})
    Path(made.env["PATH"], "make").symlink_to("/bin/true")
    made.machine = Machine(made.home, made.env)
    return made


def everything(*folders):
    return {p: (p.lstat().st_mtime_ns, p.is_file() and p.read_bytes()) for f in folders for p in f.rglob("*")}


def states(result):
    return {file["path"]: file["state"] for file in result["files"]}


def problems(world):
    return {f["name"]: f for f in doctor(world.repo, world.machine)["findings"] if f["state"] == "problem"}


def answer(world, **answers):
    talk = Interview(world.repo, world.machine)
    talk.answer_all({name: (given, "argument") for name, given in answers.items()})
    talk.save()
    return working_config(world.repo)


def test_init_repeats_safely_and_finishes_an_interrupted_one(world):
    assert world.bob("init")["profile"] == "custom"
    before = everything(world.repo)
    assert set(states(init(world.repo / "docs", world.machine)).values()) == {"yours", "current"}
    assert everything(world.repo) == before
    (world.repo / manifest.MANIFEST).unlink()
    assert states(init(world.repo, world.machine))[manifest.MANIFEST] == "created"
    assert world.git("check-attr", "linguist-generated", ".bobsled/changes/a/b/c.json").endswith("set")
    assert not world.home.exists()


@pytest.mark.parametrize(("name", "text"), [(CONFIG, "chekcs: {}"), (CONFIG, "a: [b"), (".bobsled/config.yml", "")])
def test_init_never_replaces_an_invalid_config(world, name, text):
    world.commit({name: text})
    before = everything(world.repo)
    with pytest.raises(InvalidInput, match=name):
        init(world.repo, world.machine)
    assert everything(world.repo) == before


def test_a_profile_leads_an_empty_repository_to_its_first_test(tmp_path):
    empty = World(tmp_path)
    result = init(empty.repo, Machine(empty.home, empty.env), "python")
    assert "pytest" in working_config(empty.repo).checks["test"].run
    assert [step["command"] for step in result["next"]][-2:] == ["bobsled scaffold NAME", "bobsled interview"]


def test_init_writes_through_no_link_that_leaves_the_repository(world):
    (outside := world.root / "outside").mkdir()
    (world.repo / ".bobsled").symlink_to(outside)
    with pytest.raises(InvalidInput, match="leads out"):
        init(world.repo, world.machine)
    assert not list(outside.iterdir())


@pytest.mark.parametrize(("link", "target"), [(".bobsled", "docs"), (CONFIG, "../gone.yaml")])
def test_a_link_in_place_of_the_config_is_refused_since_a_commit_would_hold_no_policy(world, link, target):
    (world.repo / link).parent.mkdir(exist_ok=True)
    (world.repo / link).symlink_to(target)
    before = everything(world.repo)
    with pytest.raises(InvalidInput, match="is a link"):
        init(world.repo, world.machine)
    assert everything(world.repo) == before
    assert "is a link" in problems(world)["config"]["message"]


def test_init_says_why_a_new_project_got_no_check(tmp_path):
    (new := World(tmp_path)).commit({"README.md": ""})
    (new.repo / "package.json").write_text('{"scripts": {"test": "jest"}}')
    assert "Git does not track package.json" in json.dumps(init(new.repo, Machine(new.home, new.env))["findings"])


def test_an_ignore_file_is_extended_only_with_consent(world):
    world.commit({".prettierignore": "dist\r\nout", ".markdownlint.json": "{}", "biome.json": "{}"})
    result = init(world.repo, world.machine)
    assert [offer["tool"] for offer in result["offers"]] == ["prettier", "biome"]
    assert (world.repo / ".markdownlintignore").read_text() == "/.bobsled/\n"
    for _ in range(2):
        init(world.repo, world.machine, agree=lambda _: True)
    assert (world.repo / ".prettierignore").read_bytes() == b"dist\r\nout\r\n/.bobsled/\r\n"


def test_an_upgrade_replaces_only_what_the_user_has_not_touched(world, monkeypatch):
    init(world.repo, world.machine, "go", github_audit=True)
    (world.repo / audit_workflow.PATH).write_text("mine\n")
    (world.repo / manifest.ATTRIBUTES).unlink()
    (advice := world.repo / ADVICE).write_bytes(advice.read_bytes().replace(b"\n", b"\r\n"))
    monkeypatch.setattr(manifest, "shipped", lambda profile, _: f"Newer, for {profile}.\n")
    assert states(init(world.repo, world.machine))[ADVICE] == "outdated"
    upgraded = states(init(world.repo, world.machine, upgrade=True))
    assert [upgraded[p] for p in (ADVICE, audit_workflow.PATH, manifest.ATTRIBUTES)] == ["updated", "edited", "deleted"]
    assert (advice.read_text(), (world.repo / audit_workflow.PATH).read_text()) == ("Newer, for go.\n", "mine\n")
    with pytest.raises(InvalidInput, match="--upgrade --profile rust"):
        init(world.repo, world.machine, "rust")
    assert states(init(world.repo, world.machine, "rust", upgrade=True))[ADVICE] == "removed"


def test_a_manifest_cannot_claim_the_users_files(world):
    world.commit({manifest.MANIFEST: "files: {Makefile: abc}"})
    with pytest.raises(InvalidInput, match="line 1"):
        init(world.repo, world.machine, upgrade=True)


def test_the_interview_asks_in_order_and_keeps_each_origin(world):
    assert "bobsled init" in world.error("interview", status=2)["message"]
    init(world.repo, world.machine)
    assert world.bob("interview")["question"]["id"] == "repository"
    assert world.bob("interview", "--answer", "repository=main")["question"]["id"] == "design"
    done = world.bob("interview", "--answers", "-", "--defaults", stdin=json.dumps(OWN_AGENT))
    origins = [done["answers"][name]["origin"] for name in ("repository", "builder", "budgets")]
    assert (origins, done["question"], done["ready"]) == (["argument", "file", "proposal"], None, True)
    assert done["answers"]["builder"]["by"] == "operator@example.com"
    assert "# A change lands only if these pass." in (world.repo / CONFIG).read_text()
    assert not world.home.exists()


def test_at_a_terminal_a_wrong_answer_is_asked_again_and_leaving_loses_nothing(world):
    init(world.repo, world.machine)
    ours, theirs = pty.openpty()
    os.write(ours, b"nowhere\n\ndocs/design.md\n\x04")
    done = subprocess.run([BOBSLED, "interview"], cwd=world.repo, env=world.env, stdin=theirs, capture_output=True)
    os.close(ours), os.close(theirs)
    assert b"There is no branch nowhere" in done.stderr
    summary = Interview(world.repo, world.machine).summary()
    assert (summary["question"]["id"], summary["answers"]["design"]["origin"]) == ("runners", "terminal")
    assert "docs/design.md" in snapshot_of_working_copy(world.repo).policies["design"].text


def test_answers_become_settings(world):
    init(world.repo, world.machine)
    world.git("remote", "add", "upstream", "https://example.com/a.git")
    config = answer(
        world,
        runners="Claude=ANTHROPIC_API_KEY, codex",
        builder="claude/opus",
        reviewer="codex/gpt-5.5",
        environment="native",
        budgets="change_usd = 12.5, max_parallel=3",
        test_resources="8080, postgres, aws",
        checks="make lint && make test",
        release="GitHub",
        deploy="./ship.sh --now",
    )
    assert config.runners["claude"].credential_env == "ANTHROPIC_API_KEY"
    assert (str(config.routes["security_review"]), config.budgets.change_usd) == ("codex/gpt-5.5", 12.5)
    assert config.checks["test"].run == ("sh", "-c", "make lint && make test")
    assert (config.landing, config.github.remote) == ("github", "upstream")
    assert config.runbooks[config.deploy.runbook].command == ("./ship.sh", "--now")
    assert [config.resources[name].kind for name in config.environment().test_resources] == ["port", "service", "aws"]
    assert config.environment().allow_native
    assert not answer(world, environment="sandbox").environment().allow_native


def test_answers_mean_what_was_typed(world):
    init(world.repo, world.machine)
    config = answer(
        world,
        runners="""codex,mine = 'sh -c "[ a = b,c ]"' """,
        test_resources="8080,9090",
        setup="make a\nmake b\n",
        checks=["make lint", "make test"],
    )
    assert config.runners["mine"].command == ("sh", "-c", "[ a = b,c ]")
    assert config.environment().test_resources == ("port-8080", "port-9090")
    assert config.setup == (("sh", "-ec", "make a\nmake b"),)
    assert [check.run for check in config.checks.values()] == [("make", "lint"), ("make", "test")]


@pytest.mark.parametrize(
    "wrong",
    [
        {"design": "../outside.md"},
        {"design": "docs/missing.md"},
        {"runners": "claude=sk-ant-hunter2"},
        {"runners": "ANTHROPIC_API_KEY=sk-ant-hunter2"},
        {"runners": "mine"},
        {"deploy": "yes"},
        {"builder": "nobody/model"},
        {"builder": "keep"},
        {"environment": "docker"},
        {"environment": "chroot"},
        {"budgets": "1,500"},
        {"budgets": "1.500"},
        {"budgets": "change_usd=-1"},
        {"test_resources": "oracle"},
        {"checks": "none"},
        {"checks": "make 'test"},
        {"release": "github"},
        {"colour": "red"},
    ],
    ids=str,
)
def test_a_wrong_answer_changes_nothing(world, wrong):
    init(world.repo, world.machine)
    before = everything(world.repo)
    with pytest.raises(InvalidInput) as refusal:
        answer(world, repository="main", **wrong)
    assert "hunter2" not in refusal.value.message
    assert everything(world.repo) == before


def test_a_file_of_answers_names_the_line_of_a_fault():
    with pytest.raises(InvalidInput, match="line 2"):
        answers_in("answers.yaml", b"Test resources: none\nbudget: 5\n")
    assert set(answers_in("a", json.dumps(dict.fromkeys(QUESTIONS, "keep")).encode())) == set(QUESTIONS)


def test_doctor_writes_nothing_and_runs_nothing_that_the_config_names(world, bubblewrap, private_home):
    (program := world.root / "planted").write_text(f"#!/bin/sh\ntouch {world.root}/ran\n")
    program.chmod(0o755)
    init(world.repo, world.machine)
    answer(world, runners={"claude": {"executable": str(program)}}, builder="claude/sonnet")
    before = everything(world.root, private_home)
    result = world.bob("doctor", status=1)
    assert everything(world.root, private_home) == before
    commands = [step["command"] for step in result["next"]]
    assert commands[1:4] == ["bobsled repo add . --trust", "bobsled runners login claude", "bobsled check"]


def test_doctor_outside_a_repository(world):
    (empty := world.root / "empty").mkdir()
    result = doctor(empty, world.machine)
    assert (result["ready"], result["next"][1]["command"], list(empty.iterdir())) == (False, "git init", [])
    world.git("init", "--bare", cwd=empty)
    assert "git init" not in [step["command"] for step in doctor(empty, world.machine)["next"]]


def test_doctor_reads_the_bands(world):
    world.commit({CONFIG: "{}", ".bobsled/bands.yaml": "bands:\n  slow: {metrik: p95}\n"})
    assert "bands.yaml, line 2" in json.dumps(doctor(world.repo, world.machine))


def test_doctor_launches_the_sandbox_and_gives_each_remedy(world, bubblewrap):
    assert problems(world)["config"]["command"] == "bobsled init"
    init(world.repo, world.machine)
    answer(world, design="docs/design.md", setup="uv sync", reviewer="codex/gpt-5.5", **OWN_AGENT)
    world.git("rm", "-q", "docs/design.md")
    (blocked := world.root / "blocked/bwrap").parent.mkdir()
    blocked.write_text("#!/bin/sh\necho 'bwrap: loopback: Failed RTM_NEWADDR' >&2; exit 1\n")
    blocked.chmod(0o755)
    world.env["PATH"] = f"{blocked.parent}:{world.env['PATH']}"
    found = problems(world)
    assert "apparmor_parser -r" in found["environment"]["message"]
    assert {name: finding["command"] for name, finding in found.items()} == {
        "environment": None,
        "programs": "pipx install uv",
        "runner codex": "npm install -g @openai/codex",
        "design": "bobsled interview design",
    }


def test_doctor_names_what_a_workspace_would_lack(world):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 5\n"
    world.commit({"model.bin": pointer})
    world.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib")
    (world.repo / ".gitattributes").write_text("*.bin filter=lfs\n")
    init(world.repo, world.machine)
    for name, value in {"commit.gpgSign": "true", "gpg.format": "ssh", "user.signingKey": "~/gone.pub"}.items():
        world.git("config", name, value)
    found = problems(world)
    assert found["submodules"]["command"] == "git submodule update --init --recursive"
    assert "git-lfs is not on PATH" in found["lfs"]["message"]
    assert "ssh-keygen is not on PATH" in found["signing"]["message"]
    for name in ("git-lfs", "ssh-keygen"):
        Path(world.env["PATH"], name).symlink_to("/bin/true")
    found = problems(world)
    assert found["lfs"]["command"] == "git lfs pull"
    assert "gone.pub is missing" in found["signing"]["message"]


def test_doctor_labels_limits_and_leads_an_untried_execution_to_its_trial(world, bubblewrap):
    init(world.repo, world.machine)
    answer(world, environment={"memory_mb": "512"}, **OWN_AGENT)
    assert "The memory limit is advisory." in json.dumps(doctor(world.repo, world.machine))
    answer(world, environment="docker python:3.12")
    assert "docker" in problems(world)["environment"]["message"]
    Path(world.env["PATH"], "docker").symlink_to("/bin/true")
    result = doctor(world.repo, world.machine)
    assert "The memory limit is enforced." in json.dumps(result)
    assert [step["command"] for step in result["next"]][-3:-1] == ["bobsled trial", "bobsled check"]


def test_the_printed_commit_works_when_the_folder_is_ignored_and_sweeps_nothing_else_in(world, bubblewrap):
    world.commit({".gitignore": ".*\n!.gitignore\n"})
    init(world.repo, world.machine)
    answer(world, **OWN_AGENT)
    (world.repo / "staged.txt").write_text("mine")
    world.git("add", "staged.txt")
    commit = next(s["command"] for s in doctor(world.repo, world.machine)["next"] if s["command"].startswith("git"))
    subprocess.run(["sh", "-c", commit], cwd=world.repo, env=world.env, check=True)
    assert (world.git("status", "--porcelain"), world.git("ls-files", CONFIG)) == ("A  staged.txt", CONFIG)


@pytest.mark.parametrize(
    ("profile", "files", "check"),
    [
        ("custom", {}, "sh tests/test_export_csv.sh"),
        ("python", {"shop/__init__.py": ""}, f"{shlex.quote(PYTHON)} -B -m unittest discover -s tests"),
        ("node", {"package.json": "{}"}, "node --test"),
        ("node", {"package.json": '{"type": "module"}'}, "node --test"),
        ("go", {"go.mod": "module shop\n"}, "go test ./..."),
        ("rust", {"Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\n', "src/lib.rs": ""}, "cargo test"),
    ],
)
def test_a_scaffolded_feature_passes_its_test_which_can_fail(world, profile, files, check):
    program = shlex.split(check)[0]
    require(shutil.which(program) is not None, program, "sudo apt-get install nodejs golang-go cargo")
    world.commit({"README.md": "", **files})
    feature, _ = (world.repo / path for path in states(scaffold(world.repo, "export-csv", world.machine, profile)))
    env = os.environ | {"RUSTUP_HOME": RUSTUP_HOME}
    assert subprocess.run(shlex.split(check), cwd=world.repo, env=env).returncode == 0
    feature.write_text(broken := feature.read_text().replace("Hello", "Goodbye"))
    assert subprocess.run(shlex.split(check), cwd=world.repo, env=env).returncode != 0
    with pytest.raises(InvalidInput, match="exists"):
        scaffold(world.repo, "export_csv", world.machine, profile)
    assert feature.read_text() == broken


@pytest.mark.parametrize("name", ["../up", "a/b", "a b", "9lives", "class", "func", "a\n", "a_test", "é", "", "a" * 60])
def test_scaffold_refuses_an_unsafe_name(world, name):
    with pytest.raises(InvalidInput, match="cannot name a feature"):
        scaffold(world.repo, name, world.machine)


@pytest.mark.parametrize("name", ["json", "setup", "testdata"])
def test_scaffold_refuses_a_name_that_tools_would_take_for_something_else(world, name):
    with pytest.raises(InvalidInput, match="Choose another"):
        scaffold(world.repo, name, world.machine, "python")


def test_scaffold_goes_to_the_project_that_it_is_run_in(world):
    world.commit({"web/package.json": '{"scripts": {"test": "jest"}}', "api/go.mod": ""})
    with pytest.raises(InvalidInput, match="go in api, node in web"):
        scaffold(world.repo, "cart", world.machine)
    assert "web/src/cart.js" in states(scaffold(world.repo / "web", "cart", world.machine))


def test_profiles_templates_and_skills_ship_in_the_wheel(tmp_path):
    require((uv := ROOT / ".tools/uv/bin/uv").exists(), "uv", "make setup")
    subprocess.run([uv, "build", "--quiet", "--wheel", "--python", PYTHON, "--out-dir", tmp_path, ROOT], check=True)
    data = {str(p.relative_to(ROOT)) for p in (ROOT / "bobsled/onboarding").rglob("*") if p.suffix in (".md", ".tmpl")}
    assert "bobsled/onboarding/profiles/rust/test.tmpl" in data
    assert data <= set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
