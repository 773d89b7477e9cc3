import pytest

from tests.support.world import World


@pytest.fixture
def world(tmp_path):
    """A repository that is neither registered nor trusted, and whose policy is not committed."""
    made = World(tmp_path)
    (made.repo / ".bobsled/policies").mkdir(parents=True)
    (made.repo / ".bobsled/config.yaml").write_text("setup: npm ci\nchecks:\n  test: [npm, test]\n")
    (made.repo / ".bobsled/policies/privacy.md").write_text("---\nowner: dpo@example.com\n---\nNever log an address.\n")
    yield made
    made.close()
