"""Signed approvals and adoptions, with real keys."""

import pytest

from bobsled.errors import BobsledError
from bobsled.project.signers import SIGNERS_PATH, signers_in
from bobsled.records.adopting import adopt
from bobsled.records.audit import audit
from bobsled.records.signatures import sign, statement
from tests.support.audits import links, said
from tests.support.histories import OPERATOR, Target


@pytest.fixture
def signed(tmp_path, new_key):
    key, public = new_key("mine")
    # As Notepad saves it, and with the address in another case than git has it.
    text = f"\ufeff# Who may approve\r\n\r\n  Operator@Example.com\t{public.strip()}\r\n"
    return Target(tmp_path / "t.git", {SIGNERS_PATH: text}), key


def test_signed_approvals_prove_authorship(signed):
    target, key = signed
    target.landed(key=key)
    report = audit(target.path)
    assert (report["ok"], report["proves"]) == (True, "authorship")
    target.landed()
    assert links(target) == {"signature"}
    assert "The intent approval a1 is unsigned" in said(target)
    assert audit(target.path)["statement"].startswith("4 of 8 approvals are signed.")


@pytest.mark.parametrize("changes", [{"queued": True}, {"person": OPERATOR.but(name="The Director")}, "replayed"])
def test_a_signature_binds_what_it_was_given_for(signed, changes):
    target, key = signed
    made = target.start(key=key).verify().review().approve()
    *earlier, last = made.change.approvals
    changes = {"signature": earlier[0].signature} if changes == "replayed" else changes
    made.change = made.change.but(approvals=(*earlier, last.but(**changes)))
    made.merge()
    assert links(target) == {"signature"}


def test_a_change_cannot_bring_its_own_signer(signed, new_key):
    target, _ = signed
    key, public = new_key("brought")
    target.landed({SIGNERS_PATH: f"{OPERATOR.email} {public}"}, origin="config", key=key)
    assert links(target) == {"signature"}


def test_signers_that_arrive_while_a_change_is_under_way_bind_its_pr_gate(target, new_key):
    key, public = new_key("mine")
    careful, careless = target.start(), target.start()
    target.landed({SIGNERS_PATH: f"{OPERATOR.email} {public}"}, origin="config")
    careful.key = key
    careful.verify().review().approve().merge()
    report = audit(target.path)
    assert (report["ok"], report["proves"], len(report["changes"][-1]["notes"])) == (True, "partly_signed", 3)
    careless.verify().review().approve().merge()
    assert said(target) == f"The pr approval a4 is unsigned, though {SIGNERS_PATH} lists signers."


def test_a_key_that_had_expired(tmp_path, new_key):
    key, public = new_key("mine")
    target = Target(tmp_path / "t.git", {SIGNERS_PATH: f'{OPERATOR.email} valid-before="20200101" {public}'})
    target.landed(origin="branch", key=key)
    assert links(target) == {"signature"}


def test_an_adoption_must_be_signed_too(signed):
    target, key = signed
    direct = target.commit({"a": "b"})
    with pytest.raises(BobsledError, match="Add --sign"):
        adopt(target.path, [direct], "Urgent.", None)
    branch = adopt(target.path, [direct], "Urgent.", lambda said: sign(said, str(key), may_ask=False))["branch"]
    assert audit(target.path)["ok"]
    forged = target.git("show", f"{branch}:adoption.json").replace("Urgent.", "Routine.")
    target.commit({"adoption.json": forged}, parents=[target.git("rev-parse", branch)], ref=f"refs/heads/{branch}")
    report = audit(target.path)
    assert not report["ok"]
    assert "is not signed by a key" in report["bypasses"][0]["adoption"]["problems"][0]


def test_a_passphrase_is_never_asked_for_without_a_terminal(new_key, monkeypatch):
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    key, _ = new_key("locked", "a passphrase")
    with pytest.raises(BobsledError, match="ssh-add"):
        sign(statement(OPERATOR, "approval"), str(key), may_ask=False)


def test_a_line_that_is_no_signer_is_named(new_key):
    public = new_key("mine")[1]
    good = f'a@example.com,*@example.org namespaces="git,bobsled-approval" {public}'
    assert signers_in(good.encode()).problem is None
    for text in (public, f"a@example.com, b@example.com {public}", "a@example.com ssh-ed25519", f"Some Name {public}"):
        assert f"{SIGNERS_PATH}, line 2" in signers_in(f"{good}{text}".encode()).problem
    assert "UTF-8" in signers_in(good.encode("utf-16")).problem
