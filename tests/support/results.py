"""Made-up eval results, put in a world's ledger as if they had been run there."""

from bobsled.contracts.evals import EvalResult
from bobsled.engine.evals.results import record_results
from bobsled.engine.store import Store
from bobsled.project.prompts import instructions_digest
from bobsled.project.snapshot import snapshot_of_working_copy
from tests.support.world import until


def record(world, outcomes, suite="own", costs=None, bugs=0, **fields):
    """`outcomes` gives, for each of the maker's models, whether it resolved each task."""
    world.run("stop")
    until(lambda: not world.planes())
    store = Store(world.home)
    shared = {
        "suite": suite,
        "source": "run",
        "runner": "maker",
        "repository_id": next(iter(store.repositories)),
        "prompt_digest": instructions_digest(fields.get("role", "build"), snapshot_of_working_copy(world.repo)),
        "model_confirmed": True,
    } | fields

    def own(model, task):
        names = {"requested_model": model, "model": fields.get("model", model), "cost_usd": (costs or {}).get(model)}
        return names | {"has_bug": task < bugs if bugs else None}

    results = (
        EvalResult(**shared | {"id": f"{model}.{n}", "task": f"t{n}", "resolved": ok} | own(model, n))
        for model, resolved in outcomes.items()
        for n, ok in enumerate(resolved)
    )
    record_results(store, suite, results)
    store.save()
    store.ledger.close()
