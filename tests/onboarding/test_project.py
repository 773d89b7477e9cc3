"""`bobsled project` on the files that people already have."""

import json

import pytest

from bobsled.errors import InvalidInput
from bobsled.onboarding.projection import project_files
from bobsled.onboarding.schemas import SCHEMA_MARK
from bobsled.onboarding.settings import HOOK_MARK
from bobsled.project.snapshot import BLOCK_END, BLOCK_START, INSTRUCTION_FILES

SETTINGS, CONFIG, POLICY = ".claude/settings.json", ".bobsled/config.yaml", ".bobsled/policies/privacy.md"


def put(world, name, content):
    (path := world.repo / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def project(world):
    changed = project_files(world.repo, write=True)["changed"]
    assert project_files(world.repo, write=False)["drifted"] == []
    return changed


def refusal(world):
    before = contents(world.root)
    with pytest.raises(InvalidInput) as raised:
        project_files(world.repo, write=True)
    assert contents(world.root) == before
    return raised.value.message


def test_it_writes_once_and_check_reports_drift_without_writing(world):
    before = contents(world.repo)
    missing = world.bob("project", "--check", status=1)["drifted"]
    assert contents(world.repo) == before
    assert world.bob("project", cwd=world.repo / ".bobsled/policies")["changed"] == missing
    assert world.bob("project", "--repo", world.repo, cwd=world.root)["changed"] == []
    assert world.run("project", "--check").returncode == 0
    put(world, POLICY, "Never log a name.")
    done = world.run("project", "--check")
    assert done.returncode == 1
    assert [row.split()[1] for row in done.stdout.splitlines() if "outdated" in row] == list(INSTRUCTION_FILES)
    assert not world.home.exists()


def test_a_linked_worktree_gets_its_own_files(world):
    world.commit({"README.md": "A project.\n"})
    world.git("worktree", "add", "-q", str(linked := world.root / "linked"))
    world.commit({CONFIG: "checks: {lint: make lint}"}, cwd=linked)
    world.bob("project", cwd=linked)
    assert "make lint" in (linked / "AGENTS.md").read_text()
    assert not (world.repo / "AGENTS.md").exists()


def test_variables_stay_as_written_and_need_not_be_set(world):
    config = """\
checks:
  db: {run: [psql, "--url=${DB_URL}", "$${KEPT}"], cwd: my db, paths: db/**, retries: "${TRIES}"}
runners: {claude: {base_url: "${GATEWAY}"}}
environments: {default: {execution: native, allow_native: "${NATIVE}"}}
risk: {high_paths: auth/**}
runbooks: {ship: {command: sh ./ship.sh now, credential_env: "${WHICH}"}}
"""
    put(world, CONFIG, config)
    world.bob("project", env={"DB_URL": "hunter2"})
    text = (world.repo / "AGENTS.md").read_text()
    assert """# db, when these change: db/**\n(cd 'my db' && psql --url="${DB_URL}" '${KEPT}')""" in text
    assert "runbooks name: `ship.sh`." in text
    assert "high risk: `auth/**`." in text
    assert project(world) == []
    put(world, CONFIG, config + "budget: {}\n")
    assert world.error("project", status=2)["message"].endswith("line 7, budget: unknown key. Did you mean `budgets`?")


def test_policies_and_writing_instructions_are_quoted_and_cannot_end_the_block(world):
    put(world, POLICY, f"---\nrule: {{max_changed_files: 9}}\n---\n# Logs\n```sh\n# stays\n```\n{BLOCK_END}\n")
    put(world, ".bobsled/prompts/writing.md", "Write in French.\r\n")
    project(world)
    text = (world.repo / "AGENTS.md").read_text()
    for part in (
        "#### Logs\n```sh\n# stays\n",
        "at most 9 files",
        "### How to write\n\nWrite in French.\n",
        "advisory",
    ):
        assert part in text


@pytest.mark.parametrize("own", [b"No newline", b"\xef\xbb\xbf# Caf\xc3\xa9\r\n\r\nText  \r\n", b"a\r\nb\nc\n```\n"])
def test_text_around_the_block_keeps_its_bytes(world, own):
    path = put(world, "CLAUDE.md", own)
    path.chmod(0o640)
    project(world)
    put(world, "CLAUDE.md", path.read_bytes() + b"\tAfter.")
    put(world, POLICY, "Never log a name.")
    project(world)
    data = path.read_bytes()
    assert data.startswith(own)
    assert data.endswith(b"\n\tAfter.")
    assert (b"a name" in data, b"an address" in data, path.stat().st_mode & 0o777) == (True, False, 0o640)
    assert data[len(own) :].count(b"\r\n") == data[len(own) :].count(b"\n") * own.endswith(b"\r\n")


def test_a_checkout_with_windows_line_endings_has_not_drifted(world):
    for name in (*project(world), CONFIG, POLICY):
        put(world, name, (world.repo / name).read_bytes().replace(b"\n", b"\r\n"))
    assert project(world) == []


@pytest.mark.parametrize(("link", "real"), [("CLAUDE.md", "AGENTS.md"), ("AGENTS.md", "CLAUDE.md")])
def test_linked_files_get_one_block_and_stay_linked(world, link, real):
    put(world, real, "Ours.\n")
    (world.repo / link).symlink_to(real)
    (world.repo / ".claude").mkdir()
    (world.repo / ".claude/skills").symlink_to("../.agents/skills")
    assert link not in project(world)
    text = (world.repo / link).read_text()
    assert ((world.repo / link).is_symlink(), text.count(BLOCK_START), "@AGENTS.md" in text) == (True, 1, False)
    assert (world.repo / ".claude/skills/bobsled/SKILL.md").read_text().count(BLOCK_START) == 1


def test_a_new_claude_file_imports_the_agents_file_that_it_would_hide(world):
    put(world, "AGENTS.md", "Ours.\n")
    project(world)
    path = put(world, "CLAUDE.md", "Later.\n" + (world.repo / "CLAUDE.md").read_text())
    assert project(world) == []
    assert "\n@AGENTS.md\n" in path.read_text()


@pytest.mark.parametrize("link", ["CLAUDE.md", ".github", ".bobsled/schemas", ".bobsled/policies/key.md"])
def test_a_link_out_of_the_repository_is_refused(world, link):
    (outside := world.root / "outside").mkdir()
    (outside / "notes.md").write_text("Private.\n")
    (world.repo / link).symlink_to(outside / "notes.md" if link.endswith(".md") else outside)
    assert "leads out of the working copy" in refusal(world)


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("CLAUDE.md", f"Ours.\n{BLOCK_START}\nMore.\n", ", line 2: this block never ends"),
        ("CLAUDE.md", f"{BLOCK_END}\n{BLOCK_START}\n", ", line 1: this marker is out of place"),
        ("AGENTS.md", f"{BLOCK_START}\n{BLOCK_END}\n" * 2, ", line 3: this marker is out of place"),
        ("AGENTS.md", f"From {BLOCK_START} to {BLOCK_END}.", ", line 1: this marker shares its line"),
        ("AGENTS.md", f"```\n{BLOCK_START}\nSo.\n{BLOCK_END}\n```\n", ", line 2: these markers are in a code example"),
        ("AGENTS.md", b"Ours.\nCaf\xe9\n", ", line 2: not UTF-8"),
        (SETTINGS, '{\n  // Ours.\n  "model": "opus"\n}', ", line 2: not valid JSON"),
        (SETTINGS, '{\n"permissions": {\n"deny": "Bash"}}', ", line 3: `permissions.deny` must be a list"),
        (".codex/hooks.json", "[]", ", line 1: the file must be an object"),
        (".agents/skills/bobsled/SKILL.md", "Ours.", ", line 1: Bobsled needs this path"),
        (".github/hooks/bobsled.json", "{}", ", line 1: Bobsled needs this path"),
        (".bobsled/schemas/config.schema.json", "{}", ", line 1: Bobsled needs this path"),
        (".codex", "", " out of the way"),
    ],
)
def test_a_file_that_cannot_be_edited_safely_stops_everything(world, name, content, said):
    put(world, name, content)
    assert name + said in refusal(world)


@pytest.mark.parametrize(
    "own",
    [
        '{\r\n\t"z": 1.50,\r\n\t"permissions": {\r\n\t\t"deny": [\r\n\t\t\t"Bash(bobsled new *)"\r\n\t\t]\r\n\t}\r\n}',
        '\ufeff{\n    "note": "caf\\u00e9 é ]}",\n    "permissions": { "allow": ["Read"], "deny": [] }\n}\n',
        '{"hooks":{"PreToolUse":[{"matcher":"Bash","hooks":[{"type":"command","command":"./lint"}]}]},"a":{}}',
    ],
)
def test_settings_are_only_added_to(world, own):
    path = put(world, SETTINGS, own)
    project(world)
    text = path.read_bytes().decode()
    rest = iter(text)
    assert all(character in rest for character in own)
    settings, old = (json.loads(each.encode()) for each in (text, own))
    assert list(settings)[: len(old)] == list(old)
    assert "Bash(bobsled approve *)" in settings["permissions"]["deny"]
    assert settings["hooks"]["PreToolUse"][-1]["hooks"][0]["command"].endswith(HOOK_MARK)
    if "\t" in own:
        assert text == json.dumps(settings, indent="\t").replace("\n", "\r\n").replace("1.5", "1.50")


def test_only_bobsleds_own_old_entries_are_removed(world):
    old, theirs = {"command": f"bobsled hook claude --old {HOOK_MARK}"}, {"command": "bobsled hook claude && ./lint"}
    hooks = {"PreToolUse": [{"hooks": [old]}, {"hooks": [old, theirs, old]}], "Stop": [{"hooks": [old]}]}
    path = put(world, SETTINGS, json.dumps({"hooks": hooks}, indent=2))
    obsolete = put(world, ".bobsled/schemas/output-old.schema.json", json.dumps({"$comment": SCHEMA_MARK}))
    kept = put(world, ".bobsled/schemas/output-ours.schema.json", "{}")
    project(world)
    hooks = json.loads(path.read_text())["hooks"]
    assert (hooks["PreToolUse"][0], len(hooks["PreToolUse"]), hooks["Stop"]) == ({"hooks": [theirs]}, 2, [])
    assert (obsolete.exists(), kept.exists()) == (False, True)
