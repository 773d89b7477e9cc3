"""Which paths the broker lets a builder change."""

from tests.support import fake_agent
from tests.support.real_clis import MODELS, use_real_clis
from tests.support.scripted_model import Answer, Edit, Run, Use, Write
from tests.support.world import plan

BUILT = Answer({"summary": "Built."})


def test_a_builder_may_delete_its_own_stray_file_and_write_the_paths_of_tasks_that_it_builds_on(world, model):
    use_real_clis(world, model, on_login=True, build="claude")
    tasks = [fake_agent.PLAN | {"id": "a", "depends_on": ["b"]}, fake_agent.PLAN | {"id": "b", "owned_paths": ["docs"]}]
    world.script(implementation_plan=plan(tasks=tasks))
    deletes = (Use("delete", {"path": path}) for path in ("out.txt", "kept.txt"))
    edits = Edit("src/greeting.txt", "hi", "hello"), Write("docs/x.txt", "x\n")
    model.script(MODELS["claude"], Write("src/early.txt", "x"), BUILT, *edits, Run("echo x > out.txt"), *deletes, BUILT)
    change = world.register({"kept.txt": "kept\n"}, budgets={"max_rework_rounds": 0}).reach("pr")
    assert [row["allowed"] for row in world.sql('select allowed from actions order by "at"')] == [
        False,
        *[True] * 4,
        False,
    ]
    assert world.bob("diff", change["id"])["paths"] == ["docs/x.txt", "src/greeting.txt"]
