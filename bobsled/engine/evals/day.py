"""A day's spending, with the dollars of evals in it."""

from datetime import UTC

from bobsled.contracts.budgets import Spend
from bobsled.contracts.config import Config
from bobsled.engine.store import Store, now

# A call whose work waited for its checks is journalled twice, as ungraded and as graded. Each void one is its own.
_BY_RUNNER = """
SELECT runner, sum(cost_usd) FROM (
    SELECT runner, cost_usd FROM eval_attempts
    WHERE "at" >= $since AND cost_usd > 0 AND suite IN (SELECT suite FROM eval_suites WHERE repository_id = $repository)
    QUALIFY state = 'void' OR row_number() OVER (PARTITION BY id, state = 'void') = 1
) GROUP BY runner
"""


def spent_today(store: Store, repository_id: str, config: Config) -> Spend:
    """Since local midnight. An eval's tokens and minutes do not count: one run would leave none for changes."""
    midnight = now().astimezone().replace(hour=0, minute=0, second=0, microsecond=0)
    given = {"since": midnight.astimezone(UTC).replace(tzinfo=None), "repository": repository_id}
    with store.ledger.cursor() as cursor:
        costs = cursor.execute(_BY_RUNNER, given).fetchall()
    billed = (cost for name, cost in costs if not ((runner := config.runner(name)) and runner.uses_login))
    return store.spent_today(repository_id) + Spend(usd=float(sum(billed)))
