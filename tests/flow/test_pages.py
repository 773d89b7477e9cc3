"""What the dashboard asks of the control plane: pages that add up, and the notify command."""

from bobsled.client.transport import Client
from tests.support.world import plan, until


def test_pages_of_a_log_and_a_diff_add_up_to_the_whole(world):
    edits = "seq 700 > 'src/a b.txt'; git mv README.md src/läs.md; printf 'x\\ty' > 'src/q\"t'"
    world.script(implementation_plan=plan("."), build={"sh": edits})
    change, client = world.register(checks={"test": ["seq", "40000"]}).reach("pr"), Client(world.home, guest=True)
    first = client.call("log_page", id=change["id"], source="r1", start=0)
    pages = (
        client.call("log_page", id=change["id"], source="r1", start=n) for n in range(0, first["total"], first["size"])
    )
    assert [entry["text"] for page in pages for entry in page["entries"]] == [str(number) for number in range(1, 40001)]

    shown = [
        file for start in (0, 300, 600) for file in client.call("diff_page", id=change["id"], start=start)["shown"]
    ]
    assert list(dict.fromkeys(file["path"] for file in shown)) == ["src/a b.txt", "src/läs.md", 'src/q"t']
    added = [(row["new"], row["text"]) for file in shown for row in file["rows"] if row["kind"] == "+"]
    assert added == [*((number, str(number)) for number in range(1, 701)), (1, "x\ty")]


def test_notify_runs_once_for_each_gate_and_block_and_gets_the_title_as_data(world):
    told = world.root / "told.txt"
    world.script(design_spec={"output": {"question": "Why?"}})
    world.register(notify=["sh", "-c", f'echo "$BOBSLED_EVENT $BOBSLED_MESSAGE" >> {told}'])
    change = world.reach("intent", world.new(title="Say $(touch gotcha)"))
    until(told.exists)
    world.bob("show", world.blocked("question", change)["id"])
    until(lambda: told.read_text().count("\n") == 2)
    assert told.read_text().splitlines() == [
        "gate Bobsled: Say $(touch gotcha) waits at the intent gate (simulated)",
        "blocked Bobsled: Say $(touch gotcha) is blocked: question (simulated)",
    ]
