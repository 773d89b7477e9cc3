"""Each kind of file, in each way of writing and of saving it: the clean file's result, or a message with the cause."""

import json
import re
import shlex
from contextlib import nullcontext

import pytest

from bobsled.errors import InvalidInput
from bobsled.evals.importing.results import read_results
from bobsled.git.command import run_git, text_of
from bobsled.git.mirror import Mirror
from bobsled.project.config_file import ConfigFile
from bobsled.project.policy import load_policy
from bobsled.project.snapshot import Snapshot, instructions_at, snapshot_at
from tests.files.kinds import CLEAN, READERS, SAVED, WRITTEN
from tests.files.sweeps import sample

ALL = [(kind, written, saved) for written, (kinds, _, _) in WRITTEN.items() for kind in kinds for saved in SAVED]
ONE_AT_A_TIME = [case for case in ALL if case[1] == "as it is" or case[2] == "LF"]


@pytest.mark.parametrize("kind", CLEAN)
def test_a_variant_reads_as_the_clean_file_or_its_cause_is_named(tmp_path, kind):
    def read(data):
        (file := tmp_path / "Ana's file (1)").write_bytes(data)
        return READERS[kind](file)

    clean, wrong = read(CLEAN[kind].encode()), {}
    combined = sample((case for case in ALL if case[0] == kind and case not in ONE_AT_A_TIME), 8)
    for _, written, saved in [case for case in ONE_AT_A_TIME if case[0] == kind] + combined:
        (_, rewrite, complaint), (save, refusal) = WRITTEN[written], SAVED[saved]
        text = rewrite(CLEAN[kind])
        assert (text == CLEAN[kind]) == (written == "as it is"), written
        try:
            if read(save(text)) != clean or refusal or complaint:
                wrong[written, saved] = "It was misread."
        except InvalidInput as error:
            if not re.search(refusal or complaint or "(?!)", error.message):
                wrong[written, saved] = error.message
    assert not wrong, "\n".join(map(str, wrong.items()))


@pytest.mark.parametrize("text", ["%YAML 9.9\n---\n", "env: {}\n...\n%YAML 1.9\n---\n", 'a: "\\U99999999"', "a: \x1b"])
def test_what_trips_the_yaml_parser_is_an_error_like_any_other(text):
    with pytest.raises(InvalidInput, match="not valid YAML"):
        ConfigFile(text.encode())


def test_yaml_that_other_programs_write():
    text = r"""{"env": {"<<": [{"A": "1"}, {"A": "2", "B": "\ud83d\udc4d"}]}}"""
    assert ConfigFile(text.encode()).load({}).env == {"A": "1", "B": "\U0001f44d"}


@pytest.mark.parametrize(
    "command", ["sh -c 'a && b\n! c'", 'grep -E "a | b; c" f', "go test -run A|B", r"find . -exec rm {} \; -print"]
)
def test_a_command_may_hold_what_a_shell_would_not_act_on(command):
    config = ConfigFile(json.dumps({"checks": {"a": command}}).encode()).load({})
    assert config.checks["a"].run == tuple(shlex.split(command))


def test_what_editors_and_file_managers_leave_in_a_folder_is_passed_over(tmp_path):
    files = {
        f".bobsled/policies/{name}": b"\xff\0" for name in ("a.md~", "#a.md#", "Thumbs.db", "desktop.ini", "._a.md")
    }
    assert list(Snapshot(files | {".bobsled/policies/a.md": b"Be kind."}, "target").policies) == ["a"]
    (tmp_path / "RESULTS.CSV").write_text(CLEAN["results"])
    (tmp_path / "._RESULTS.CSV").write_bytes(b"\0\5\x16\7")
    assert len(read_results(tmp_path, "s").results) == 2


def committed(folder):
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "By hand"]):
        run_git(folder, *command, user_config=True)
    return Mirror(folder / ".git", folder), text_of(run_git(folder, "rev-parse", "HEAD"))


@pytest.mark.parametrize("link", ["policies/rule.md", "policies", "config.yaml"])
def test_a_policy_behind_a_link_is_not_taken_for_none(tmp_path, link):
    (place := tmp_path / ".bobsled" / link).parent.mkdir(parents=True)
    place.symlink_to("../shared")
    with pytest.raises(InvalidInput, match=f"{link} is a link"):
        load_policy(snapshot_at(*committed(tmp_path)), {})


@pytest.mark.parametrize("saved", ["Notepad, with a BOM", "PowerShell's >"])
def test_notes_for_agents_reach_the_prompt_whole_or_not_at_all(tmp_path, saved):
    save, refusal = SAVED[saved]
    (tmp_path / "AGENTS.md").write_bytes(save(CLEAN["intent"]))
    with pytest.raises(InvalidInput, match=f"AGENTS.md, {refusal}") if refusal else nullcontext():
        assert instructions_at(*committed(tmp_path)) == {"AGENTS.md": CLEAN["intent"].strip()}
