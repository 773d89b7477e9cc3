"""Finding a change by part of its id."""

import pytest

from bobsled.engine.store import Store
from bobsled.errors import InvalidInput


@pytest.mark.parametrize(
    ("typed", "guess"), [("document-kyes", "document-keys-8015"), ("ttl", "fix-ttl-3f2a"), ("zzz", None), ("", None)]
)
def test_a_mistyped_id_is_refused_with_the_nearest(tmp_path, typed, guess):
    store = Store(tmp_path)
    store._index = dict.fromkeys(("document-keys-8015", "fix-ttl-3f2a"), "repository")
    with pytest.raises(InvalidInput) as refused:
        store.resolve(typed)
    store.ledger.close()
    assert (f"Did you mean {guess}?" in refused.value.message) if guess else "Did you" not in refused.value.message
