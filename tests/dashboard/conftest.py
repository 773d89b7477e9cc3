import pytest

from tests.support.browser import Tab, chromium, dashboard


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def url(world):
    log = world.root / "dashboard.log"
    with dashboard(world.env, log) as address:
        yield address
    assert "Traceback" not in log.read_text(), log.read_text()


@pytest.fixture
def tab(browser, url):
    """In every test, the page raises no error and asks for nothing from anywhere else."""
    opened = Tab(browser, url)
    yield opened
    opened.context.close()
    assert opened.errors == []
    assert [address for address in opened.requests if not address.startswith((opened.base, "blob:", "data:"))] == []
