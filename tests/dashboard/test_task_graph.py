"""A plan's tasks on the change's page."""

from playwright.sync_api import expect

from tests.flow.test_tasks import graph, task


def test_the_graph_says_what_each_task_may_change_and_how_firmly(world, tab):
    world.register(environments={"default": {"execution": "native", "allow_native": True}})
    tasks = task("a", title="<b>Bold</b>"), task("b"), task("last", depends_on=["a", "b"])
    world.script(implementation_plan=graph(*tasks))
    tab.open(f"view=change&change={world.reach('plan', world.new('--quick'))['id']}")
    expect(tab.sheet.get_by_label("Step 1").locator("h3")).to_have_text(["<b>Bold</b>", "Write b"])
    inherited = "May change (advisory)src/last.txtand the unlocked paths of the tasks that it depends on"
    expect(tab.sheet.get_by_label("Step 2")).to_contain_text(inherited)
