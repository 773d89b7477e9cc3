"""A repository with a history to mine: shell functions, each with a test, and a scripted agent to try them."""

import json

RUN_TESTS = 'for t in tests/*.sh; do sh "$t" || exit 1; done\n'
SOLVE = 'for f in src/*.sh; do n=${f#src/}; echo "echo ${n%.sh}" > $f; done'  # Each script prints its own name.


def land(world, message, files):
    world.commit(files)
    world.git("commit", "-q", "--amend", "-m", message)
    return world.git("rev-parse", "HEAD")


def proof_of(name):
    return {f"tests/{name}.sh": f'# hidden-marker-{name}\n[ "$(sh src/{name}.sh)" = {name} ]\n'}


def with_fixes(world, *names, **config):
    """Registers the world, with one fix for each name, and returns the fixes' commits."""
    world.config["checks"] = {"test": {"run": ["sh", "run.sh"], "retries": 0}}
    wrong = {f"src/{name}.sh": "echo wrong\n" for name in names}
    world.register({"run.sh": RUN_TESTS, "tests/0.sh": "true\n", **wrong}, **config)
    return [
        land(
            world, f"Fix what {name} prints", {f"src/{name}.sh": f"echo {name} # fix-marker-{name}\n", **proof_of(name)}
        )
        for name in names
    ]


def written_suite(world, count, name="docs"):
    """Tasks that need no checks, and so are quick. The fake agent's usual spec resolves each."""
    tasks = [{"id": f"t{number}", "text": f"Task {number}.", "expect": "hello"} for number in range(count)]
    (file := world.root / f"{name}.yaml").write_text(json.dumps({"role": "design_spec", "tasks": tasks}))
    return file


def results(world, columns="*"):
    return world.sql(f"select {columns} from eval_results order by all")


def journal(world, state):
    return world.sql(f"select * from eval_attempts where state = '{state}' order by \"at\"")
