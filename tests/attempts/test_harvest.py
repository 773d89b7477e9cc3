import os
from pathlib import Path

import pytest

from bobsled.attempts.agent import run_agent
from bobsled.contracts.attempts import AgentResult
from bobsled.contracts.workspaces import Workspaces
from bobsled.git.command import run_git, text_of
from tests.support.sites import Yard


def edit(yard: Yard, script: str, **changes: object) -> AgentResult:
    result = yard.run(f"subprocess.run(['sh', '-ec', {script!r}], check=True); done()", **changes)
    assert result.failure is None, result.failure
    return result


def refused_paths(result: AgentResult) -> list[str]:
    return [line.partition(": ")[0] for line in result.harvest.refused]


def test_every_kind_of_edit_is_harvested_whatever_became_of_the_repository(yard: Yard):
    yard.commit(dict.fromkeys(("gone", "tool", "to-folder", "to-file/a", "to-link/a", "same-size"), "old\n"))
    script = """
        echo new > same-size; rm gone; chmod +x tool; touch README.md
        rm to-folder; mkdir to-folder; echo x > to-folder/a
        rm -r to-file; echo x > to-file
        rm -r to-link; ln -s to-folder to-link
        echo x > 'naïve file'; echo x > "$(printf 'latin-\\351')"
        mkdir -p .bobsled/changes; echo x > .bobsled/changes/a
        git add -A; git commit -qm mine; rm -rf .git; echo x > uncommitted
    """
    result = edit(yard, script)
    assert yard.diff(result) == {
        **dict.fromkeys(("same-size", "tool"), "M"),
        **dict.fromkeys(("gone", "to-folder", "to-file/a", "to-link/a"), "D"),
        **dict.fromkeys(("to-folder/a", "to-file", "to-link", "naïve file", os.fsdecode(b"latin-\xe9")), "A"),
        **dict.fromkeys((".bobsled/changes/a", "uncommitted"), "A"),
    }
    assert result.harvest.refused == ()


def test_nothing_that_the_agent_configures_is_run(yard: Yard, tmp_path: Path):
    marker = tmp_path / "ran"
    script = f"""
        printf '* filter=planted text eol=lf\\n' > .gitattributes; printf 'a\\r\\n' > hello.txt
        git init -q nested; echo x > nested/file; cp .gitattributes nested
        for repository in . nested; do
            git -C $repository config core.fsmonitor 'touch {marker}'
            git -C $repository config filter.planted.clean 'touch {marker}'
        done
    """
    result = edit(yard, script)
    assert not marker.exists()
    assert yard.read(result, "hello.txt") == "a\r\n"
    assert yard.diff(result) == {".gitattributes": "A", "hello.txt": "M"}
    assert refused_paths(result) == ["nested/"]


def test_what_git_cannot_safely_hold_is_refused_and_the_rest_is_kept(yard: Yard):
    yard.commit({"old-link": ("120000", "/etc/hosts"), "tracked": "", ".gitignore": "tmp/\n"})
    script = """
        mkdir sub tmp; mkfifo sub/.gitignore tmp/ignored; rm tracked; mkfifo tracked
        ln -s /etc/passwd absolute; ln -s ../../home sub/up; ln -s .git/config into-git
        ln -s . here; ln -s here/.. chained; ln -s ../hello.txt sub/fine
        rm old-link; ln -s /etc/hosts old-link
        mkdir .GIT; touch .GIT/config; truncate -s 101M huge
        mkdir locked; echo x > locked/file; chmod 0 locked/file locked
    """
    result = edit(yard, script)
    expected = [".GIT/config", "absolute", "chained", "huge", "into-git", "sub/.gitignore", "sub/up", "tracked"]
    assert refused_paths(result) == expected
    assert yard.diff(result) == dict.fromkeys(("here", "sub/fine", "locked/file"), "A")


def test_what_set_up_and_tools_leave_is_not_the_agents_diff(yard: Yard):
    yard.commit({"lock": "1\n", "edited-lock": "1\n", "src/a.py": "", "fixtures/.gitignore": "!node_modules/\n"})
    setup = "mkdir env empty; touch env/python src/version.py; echo 2 | tee lock edited-lock; rm README.md"
    script = """
        echo x > env/more; echo x > src/version.py; echo 3 > edited-lock; touch src/b.py empty/new.py
        for junk in src/__pycache__ .pytest_cache node_modules fixtures/node_modules
        do mkdir $junk; touch $junk/x; done
    """
    result = edit(yard, script, setup=(("sh", "-ec", setup),))
    assert yard.diff(result) == {
        "edited-lock": "M",
        "src/b.py": "A",
        "empty/new.py": "A",
        "fixtures/node_modules/x": "A",
    }


def test_a_secret_never_enters_the_mirror(yard: Yard):
    yard.secrets["URL"] = yard.env["URL"] = "dummy-password"
    yard.commit({"example": "dummy-password\n"})
    result = edit(yard, 'echo "url = $URL" > settings; echo more >> example; touch "$URL.txt"')
    assert yard.diff(result) == {"example": "M"}
    assert "settings: it holds the value of URL" in result.harvest.refused
    assert "dummy-password" not in result.model_dump_json()
    blob = text_of(run_git(yard.mirror, "hash-object", "--stdin", stdin=b"url = dummy-password\n"))
    assert run_git(yard.mirror, "cat-file", "-e", blob, allow=(0, 1)).returncode == 1


@pytest.mark.parametrize(("script", "refused"), [("true", []), ("rmdir vendor", []), ("touch vendor/a", ["vendor"])])
def test_a_skipped_submodule_is_kept_and_an_edit_to_it_is_not_lost_silently(
    yard: Yard, script: str, refused: list[str]
):
    yard.commit({"vendor": ("160000", "1" * 40)})
    result = edit(yard, f"{script}; touch new", workspaces=Workspaces(skip_submodules=("vendor",)))
    assert yard.diff(result) == {"new": "A"}
    assert refused_paths(result) == refused


def test_a_failed_harvest_leaves_the_workspace(yard: Yard):
    request = yard.request(
        "sh('echo kept > new')\nfor _ in range(30): os.mkdir('d' * 200); os.chdir('d' * 200)\ndone()"
    )
    result = run_agent(request, yard.context)
    assert (result.output, result.harvest, result.failure.kind) == (None, None, "environment")
    assert Path(request.site.directory, "run/workspace/new").read_text() == "kept\n"
