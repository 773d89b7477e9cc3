"""Through the real command line and control plane, and then from a plain clone with neither."""

import shutil
import subprocess

import pytest
from playwright.sync_api import expect
from ruamel.yaml import YAML

from bobsled.onboarding import audit_workflow
from bobsled.project.signers import SIGNERS_PATH
from tests.support.browser import Tab, chromium, dashboard
from tests.support.world import plan, tools_in, until, verdict

MARKUP = "</title></style><script>document.title='ran'</script><img src=x onerror=alert(1)> [a](https://example.com)"


def test_signed_changes_are_audited_from_a_clone(world, new_key):
    tools_in(world.root / "path" / "bin", "ssh-keygen")
    (key, public), (other, _) = new_key("mine"), new_key("other")
    world.register({SIGNERS_PATH: f"operator@example.com {public}"})
    change = world.wait(world.new("--quick"))
    given = ("approve", change["id"], "--digest", change["gate"]["digest"][:12])
    assert "--sign" in world.error(*given, status=3)["message"]
    assert "not signed by a key" in world.error(*given, "--key", other, status=3)["message"]
    assert "user.signingKey" in world.error(*given, "--sign", status=2)["message"]
    world.git("config", "gpg.format", "ssh")
    world.git("config", "user.signingKey", str(key))
    assert world.error(*given[:3], "0" * 12, "--sign", status=3)["code"] == "stale_digest"
    assert [approval["signed"] for approval in world.bob(*given, "--sign")["approvals"]] == [True] * 3

    change = world.wait(change)
    direct = world.commit({"README.md": "Edited by hand.\n"})
    world.approve(change, "--queue", "--sign")
    assert world.wait(change)["state"] == "completed"
    assert not world.git("branch", "--list", "bobsled-records/*")
    world.bob("stop")
    until(lambda: not world.planes())
    shutil.rmtree(world.home)

    failed = world.run("audit")
    assert failed.returncode == 1
    assert f"{direct[:12]}  ungoverned" in failed.stdout
    world.bob("repo", "adopt", direct, "--reason", "A typo.", "--sign")
    world.git("clone", "-q", ".", str(clone := world.root / "clone"))
    report = world.bob("audit", cwd=clone / "src")
    assert (report["proves"], [(c["id"], c["breaks"]) for c in report["changes"]]) == (
        "authorship",
        [(change["id"], [])],
    )

    (clone / "src/greeting.txt").write_text("goodbye\n")
    world.git("commit", "-qa", "--amend", "--no-edit", cwd=clone)
    assert "content: The patch that landed is not the one" in world.run("audit", cwd=clone).stdout
    assert not world.home.exists()


def test_a_change_with_rework_and_a_waiver_passes_and_its_dossier_is_only_text(world):
    build = {"sh": f"cat > src/greeting.txt <<'END'\n{MARKUP}\nEND", "output": {"summary": MARKUP}}
    world.script(
        implementation_plan=plan("src", markdown=f"# A plan\n\n{MARKUP}\n"),
        build=[{}, build | {"when": "Too plain"}],
        routine_review=verdict("changes_requested", ("important", f"Too plain {MARKUP}")),
    )
    world.register(checks={"test": ["cat", "src/greeting.txt"]}, budgets={"max_rework_rounds": 1})
    change = world.blocked("rework_limit", world.new("--quick", title=MARKUP))
    world.bob("waive", change["id"], "f2", "--reason", MARKUP)
    world.approve(world.wait(change), "--comment", MARKUP)
    report = world.bob("audit")
    assert (report["proves"], [waiver["reason"] for waiver in report["waivers"]]) == ("consistency", [MARKUP])

    path = world.bob("evidence", change["id"], "-o", world.root / "dossier.html")["path"]
    with chromium() as browser, dashboard(world.env, world.root / "ui.log") as url:
        page, requests = browser.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(f"file://{path}")
        assert (page.title(), requests) == (f"{MARKUP} · {change['id']}", [f"file://{path}"])
        assert page.locator("script, img, a, button, link, iframe").count() == 0
        for heading in ("Approvals", "plan.md", "Also know", "What the checks printed", "The diff"):
            card = page.locator("section.card", has=page.get_by_role("heading", name=heading, exact=True))
            expect(card).to_contain_text(MARKUP)

        tab = Tab(browser, url)
        tab.open(f"view=change&change={change['id']}&tab=evidence")
        with tab.page.expect_download() as download:
            tab.link("Download the dossier").click()
        assert download.value.suggested_filename == f"{change['id']}.html"
        exported = (world.root / "dossier.html").read_text()
        assert download.value.path().read_text().partition("Exported")[0] == exported.partition("Exported")[0]


@pytest.mark.parametrize("source", ["", "bobsled", "git+https://example.com/bobsled@0123abc"])
def test_the_workflow_installs_only_from_an_address(source):
    (job,) = YAML(typ="safe").load(audit_workflow.TEXT)["jobs"].values()
    assert job["name"] == audit_workflow.CHECK_NAME
    assert not any("${{" in step.get("run", "") for step in job["steps"])
    (script,) = (step["run"] for step in job["steps"] if "pip" in step.get("run", ""))
    # A function stands in for python, and prints what it would have been given.
    argv, env = [shutil.which("bash"), "-ec", f'python() {{ echo "$@"; }}\n{script}'], {"SOURCE": source}
    done = subprocess.run(argv, env=env, capture_output=True, text=True)
    assert (done.returncode == 0) == (f"bobsled @ {source}" in done.stdout) == ("://" in source)
