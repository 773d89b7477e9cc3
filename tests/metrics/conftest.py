import json

import pytest

from bobsled.engine.core import Engine
from bobsled.engine.operations import metrics, repositories
from bobsled.engine.variables import VariablesNeeded
from tests.support.world import World


class Desk:
    """An engine in the test's own process, with one trusted repository."""

    def __init__(self, root):
        self.world, self.root = World(root), root
        self.env = {"PATH": self.world.env["PATH"]}
        self.world.home.mkdir()
        self.engine = Engine(self.world.home)
        self.configure()

    def work(self, operation, **arguments):
        try:
            return operation(self.engine, self.world.repo, self.env, **arguments)
        except VariablesNeeded as needed:
            return operation(self.engine, self.world.repo, dict.fromkeys(needed.names) | self.env, **arguments)

    def configure(self, files=None, trust=True, **config):
        self.world.commit({".bobsled/config.yaml": json.dumps(config, indent=1), **(files or {})})
        self.id = self.work(repositories.repo_add, trust=trust)["id"]

    def restart(self):
        self.engine.close()
        self.engine = Engine(self.world.home)
        self.engine.start()

    def load(self, text, name="m", file="points.csv", **options):
        (self.root / file).write_text(text)
        return metrics.metrics_import(self.engine, self.world.repo, self.root / file, name, **options)

    def poll(self, *names):
        return {source["name"]: source for source in self.work(metrics.metrics_poll, names=names)["sources"]}

    def show(self, since=None):
        return metrics.metrics_show(self.engine, self.world.repo, since)

    def sources(self):
        return {source["name"]: source for source in self.show()["sources"]}

    def values(self, name="m", **options):
        return self.engine.metrics.series(self.id, name, **options).values.tolist()

    @property
    def events(self):
        return self.engine.store.ledger.head.seq


@pytest.fixture
def desk(tmp_path):
    made = Desk(tmp_path)
    yield made
    made.engine.close()
