"""Every mutation, through the real gh and git, against the simulated GitHub."""

import pytest
from pydantic import TypeAdapter, ValidationError

from bobsled.broker.github.client import connect
from bobsled.broker.github.errors import GitHubError
from bobsled.broker.github.mutations import find, perform
from bobsled.broker.github.pulls import pull
from bobsled.broker.github.remote import Remote
from bobsled.contracts import github_mutations as m
from bobsled.contracts.base import digest_bytes
from bobsled.git.command import run_git

WHEEL = b"\x00\xffa wheel\r\n"


def done(remote, mutation):
    outcome = perform(remote, mutation)
    assert outcome.status == "done", outcome
    return outcome


def refusal(remote, mutation):
    outcome = perform(remote, mutation)
    assert outcome.status == "refused", outcome
    return outcome.code


def new_commit(remote, parent, text="new"):
    return remote.mirror.commit("refs/test", text, [parent], files={"new.txt": text.encode()}).id


def merging(fake, number, method="merge"):
    return m.MergePull(key="k", number=number, head=fake.pulls[number].head, base="main", method=method)


@pytest.fixture
def upload(fake, remote, tmp_path):
    done(remote, m.CreateTag(key="k", tag="v1", commit=fake.head()))
    release = done(remote, m.DraftRelease(key="k", tag="v1", commit=fake.head(), title="One")).number
    (path := tmp_path / "app.whl").write_bytes(WHEEL)
    return m.UploadAsset(key="k", release=release, name="app+1.whl", sha256=digest_bytes(WHEEL), path=str(path))


def test_each_mutation_with_its_reply_dropped_is_found_and_made_once(fake, remote, tmp_path):
    def lose(mutation):
        before = fake.counts[mutation.kind]
        assert find(remote, mutation) is None
        fake.drop_reply(mutation.kind)
        assert perform(remote, mutation).status == "unknown"
        stored = TypeAdapter(m.Mutation).validate_json(mutation.model_dump_json())
        assert stored.id == mutation.id
        found = find(remote, stored)
        assert found
        assert perform(remote, stored) == found
        assert fake.counts[mutation.kind] == before + 1
        return found

    head = new_commit(remote, remote.fetch_branch("main"))
    lose(m.Push(key="k", branch="bobsled/x", commit=head, old=None))
    opening = m.OpenPull(key="k", head="bobsled/x", base="main", title="For @all", body="x" * 70_000)
    first = lose(opening).number
    lose(m.UpdateBody(key="k", number=first, body="Newer"))
    lose(m.Comment(key="k", number=first, body="Hello"))
    lose(m.ClosePull(key="k", number=first))
    assert done(remote, opening.but(body="Worded anew")).number == first
    second = done(remote, opening.but(key="again")).number
    merged = lose(merging(fake, second)).commit
    assert merged == fake.head() != head
    lose(m.CreateTag(key="k", tag="v1", commit=merged))
    release = lose(m.DraftRelease(key="k", tag="v1", commit=merged, title="One")).number
    (path := tmp_path / "app.whl").write_bytes(WHEEL)
    lose(m.UploadAsset(key="k", release=release, name="app.whl", sha256=digest_bytes(WHEEL), path=str(path)))
    lose(m.PublishRelease(key="k", release=release, commit=merged, assets={"app.whl": digest_bytes(WHEEL)}))
    assert (len(fake.pulls), len(fake.pulls[first].comments), len(fake.releases)) == (2, 1, 1)
    assert [asset["content"] for asset in fake.assets.values()] == [WHEEL]
    assert not fake.releases[release]["draft"]
    assert "@all" not in fake.pulls[first].title


def test_a_server_error_is_unknown_and_a_rate_limit_is_a_refusal(fake, remote, number):
    comment = m.Comment(key="k", number=number, body="Hello")
    fake.fail("comment", 502)
    assert perform(remote, comment).status == "unknown"
    assert find(remote, comment) is None
    fake.fail("read", 502)
    assert refusal(remote, comment) == "unreachable"
    fake.fail("comment", 429)
    assert perform(remote, comment).retry_at
    assert not fake.pulls[number].comments


def test_someone_elses_copy_of_a_marker_is_not_the_comment(fake, remote, number):
    comment = m.Comment(key="k", number=number, body="Hello")
    fake.comment(number, f"<!-- bobsled:comment:{comment.id} -->", by="outsider")
    assert find(remote, comment) is None


def test_someone_elses_pull_request_is_not_adopted(remote, number):
    assert refusal(remote, m.OpenPull(key="k", head="topic", base="main", title="T", body="")) == "exists"


def test_a_push_keeps_to_its_lease(fake, remote):
    first = new_commit(remote, base := remote.fetch_branch("main"))
    push = m.Push(key="k", branch="work", commit=first, old=None)
    seen = []
    fake.after("push", lambda: seen.append(fake.head("work")), drop=False)
    done(remote, push)
    assert seen == [first]
    theirs = fake.commit({"theirs": "x"}, "work")
    assert find(remote, push).commit == first
    assert refusal(remote, push.but(commit=new_commit(remote, first, "second"), old=first)) == "moved"
    assert refusal(remote, push.but(commit=base, old=first)) == "moved"
    assert remote.heads("work", "absent") == {"work": theirs}
    assert remote.mirror.fetch(remote.fetch_branch("work")) == theirs
    done(remote, push.but(commit=None, old=theirs))
    assert remote.fetch_branch("work") is None
    assert refusal(remote, push.but(commit="1" * 40)) == "repository"
    fake.protect()
    assert "GH006" in perform(remote, m.Push(key="k", branch="main", commit=first, old=base)).reason
    assert fake.head() == base


def test_git_gets_the_token_from_gh_and_only_for_the_host(remote):
    def asked(host):
        question = f"protocol=https\nhost={host}\n\n".encode()
        return run_git(remote.mirror.path, "credential", "fill", stdin=question, env=remote.environment, allow=(0, 128))

    assert b"password=dummy-token" in asked("github.com").stdout
    assert b"dummy-token" not in asked("example.com").stdout


@pytest.mark.parametrize(("method", "parents", "added"), [("merge", 2, 3), ("squash", 1, 1), ("rebase", 1, 2)])
def test_merge_methods(fake, remote, number, method, parents, added):
    head, base = fake.commit({"src/b.py": "b\n"}, "topic"), fake.commit({"other": "moved\n"})
    commit = done(remote, merging(fake, number, method)).commit
    assert remote.fetch_branch("main") == commit
    assert remote.fetch_pull(number) == head
    assert remote.mirror.resolve(f"{commit}^{{tree}}") == remote.mirror.merge(base, head).tree
    assert len(fake.bare.git("log", "-1", "--format=%P", commit).split()) == parents
    assert fake.bare.git("rev-list", "--count", f"{base}..{commit}") == str(added)
    assert refusal(remote, m.ClosePull(key="k", number=number)) == "moved"


def test_a_merge_never_uses_an_administrators_bypass(fake, remote, number):
    fake.protect(admins_bypass=True)
    assert refusal(remote, merging(fake, number)) == "not_mergeable"
    fake.merge(number, by="robot")


def test_a_merge_is_of_the_expected_head_and_base(fake, remote, number):
    expected = merging(fake, number)
    assert refusal(remote, expected.but(base="release")) == "moved"
    fake.before("merge", lambda: fake.commit({"late": "x"}, "topic"))
    assert refusal(remote, expected) == "moved"
    fake.merge(number)
    assert find(remote, expected) is None


def test_a_merge_queue(fake, remote, number):
    fake.protect(queue="squash", ruleset=1)
    queueing = merging(fake, number, "queue")
    assert refusal(remote, queueing) == "not_mergeable"
    fake.approve(number)
    fake.check(number)
    assert refusal(remote, merging(fake, number)) == "not_mergeable"
    assert done(remote, queueing).queued
    fake.run_queue("failure")
    assert pull(remote.github, number, queue=True).queued is False
    fake.drop_reply("merge")
    assert perform(remote, queueing).status == "unknown"
    assert find(remote, queueing).queued
    fake.run_queue()
    assert (find(remote, queueing).commit, fake.read("src/a.py")) == (fake.head(), "a")


def test_a_release_keeps_to_its_tag(fake, remote):
    old, new = fake.head(), fake.commit({"more": "x"})
    fake.bare.git("tag", "-a", "-m", "Annotated", "v1", old)
    fake.bare.read_refs()
    assert find(remote, m.CreateTag(key="k", tag="v1", commit=old))
    assert refusal(remote, m.CreateTag(key="k", tag="v1", commit=new)) == "exists"
    draft = m.DraftRelease(key="k", tag="v1", commit=new, title="One")
    assert refusal(remote, draft) == "moved"
    done(remote, draft.but(commit=old))
    assert refusal(remote, draft.but(commit=old, key="other")) == "exists"


@pytest.mark.parametrize("stated", [True, False])
def test_assets_go_by_digest(fake, remote, upload, stated):
    fake.asset_digests = stated
    assert refusal(remote, upload.but(sha256="0" * 64)) == "digest_mismatch"
    # GitHub's manual calls a broken upload `starter`, and its schema `open`.
    fake.add_asset(upload.release, upload.name, b"", state="open")
    asset = done(remote, upload).number
    assert list(fake.assets) == [asset]
    publish = m.PublishRelease(key="k", release=upload.release, commit=fake.head(), assets={upload.name: upload.sha256})
    assert refusal(remote, publish.but(assets={})) == "digest_mismatch"
    fake.assets[asset]["content"] = b"swapped"
    assert refusal(remote, upload) == refusal(remote, publish) == "digest_mismatch"
    assert fake.releases[upload.release]["draft"]
    fake.releases[upload.release]["draft"] = False
    with pytest.raises(GitHubError, match="missing, added or changed"):
        find(remote, publish)


def test_a_name_that_github_would_rewrite_is_refused():
    with pytest.raises(ValidationError):
        m.UploadAsset(key="k", release=1, name="my app.zip", sha256="0" * 64, path="x")


def test_an_ssh_remote_goes_through_the_users_ssh_command(fake, remote, clone, tmp_path):
    # A stand-in for ssh, which serves the fake's repository and connects to nothing.
    (ssh := tmp_path / "ssh").write_text(
        '[ "$SSH_AUTH_SOCK" = agent ] || { echo "Permission denied (publickey)." >&2; exit 255; }\n'
        f'for last; do :; done; program=${{last%% *}}; exec git "${{program#git-}}" "{fake.url}"\n'
    )
    run_git(clone, "config", "core.sshCommand", f"sh {ssh}")
    run_git(clone, "remote", "set-url", "origin", "git@github.com:acme/widgets.git")
    github = connect(fake.settings(repository=None), clone, fake.variables)
    push = m.Push(key="k", branch="work", commit=new_commit(remote, fake.head()), old=None)
    assert refusal(Remote(github, remote.mirror, clone, fake.variables), push) == "login"
    done(Remote(github, remote.mirror, clone, fake.variables | {"SSH_AUTH_SOCK": "agent"}), push)
    assert fake.head("work") == push.commit
