"""The release gate and its runbook, through the real command line."""


def test_an_approved_release_runs_its_runbook(world):
    world.register(
        {"deploy.sh": 'echo "shipping $1 at $BOBSLED_COMMIT with ${TOKEN:+a token}"\n'},
        deploy={"runbook": "ship", "arguments": ["now"]},
        runbooks={"ship": {"command": "sh deploy.sh", "credential_env": "TOKEN"}},
    )
    change = world.reach("release", world.new("--quick"))
    assert [commit["standing"] for commit in change["gate"]["release"]["commits"]] == ["governed"]
    world.approve(change, env={"TOKEN": "dummy-token-value"})
    world.run("wait", change["id"], "--timeout", "8")
    assert f"shipping now at {change['landed_commit']} with a token" in world.log(change)
    assert world.bob("deploys")["targets"][0]["commit"] == change["landed_commit"]
