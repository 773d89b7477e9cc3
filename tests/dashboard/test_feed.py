"""The watch on the control plane, against scripted answers."""

import threading
from queue import Queue
from types import SimpleNamespace

import pytest
from bobsled_dashboards.feed import Feed

from bobsled.client.transport import Away


@pytest.mark.parametrize("failure", [Away("It is not running."), ValueError("Not JSON."), PermissionError()])
def test_pages_are_told_of_every_failed_try_and_the_watch_goes_on(failure):
    news = [{"change_id": "c"}]
    answers, heard = [failure, failure, {"seq": 1, "news": news}], Queue()

    def call(*_, **__):
        if not answers:
            threading.Event().wait()
        if isinstance(answer := answers.pop(0), Exception):
            raise answer
        return answer

    feed = Feed(SimpleNamespace(call=call))
    feed.listeners.add(heard.put)
    feed.start()
    assert [heard.get(timeout=60) for _ in range(3)] == [[], [], news]
