"""A run that goes silent loses its lease. The engine is in this process, so that a run can be made to hang."""

import threading

from bobsled.engine import agents
from bobsled.engine.core import Engine
from bobsled.engine.operations import decisions
from tests.support.world import until


def test_a_late_result_from_an_expired_attempt_is_refused(world, monkeypatch):
    world.register(budgets={"lease_minutes": 0.05, "max_parallel": 1})
    world.script(build=[{"sh": "echo late > src/greeting.txt"}])
    change = world.reach("plan", world.new("--quick"))
    world.close()

    ran, released, real = threading.Event(), threading.Event(), agents.run_agent

    def hangs_once(request, context):
        result = real(request, context)
        if not ran.is_set():
            ran.set()
            released.wait()
        return result

    monkeypatch.setattr(agents, "run_agent", hangs_once)
    engine = Engine(world.home)

    def latest():
        engine.keep_house()
        return engine.store.change(change["id"])

    try:
        decisions.approve(engine, change["id"], world.env, change["gate"]["digest"])
        assert ran.wait(60)
        assert "lost its lease" in until(lambda: latest().blocked).message

        # Longer than the lease, but alive. It gets the only place, which the silent run had.
        world.script(build={"sh": "sleep 4; echo hello > src/greeting.txt"})
        decisions.resume(engine, change["id"], world.env)
        until(lambda: latest().running)
        released.set()
        done = until(lambda: (now := latest()).gate and all(a.ended_at for a in now.attempts) and now)
    finally:
        released.set()
        engine.close()
    assert [a.outcome for a in done.attempts if a.role == "build"] == ["cancelled", "succeeded"]
    assert "+late" not in world.git("log", "-p", change["branch"], "--", "src")
    saved = world.git("for-each-ref", "--format=%(refname)", "refs/bobsled/saved")
    assert world.git("show", f"{saved}:src/greeting.txt") == "late"
