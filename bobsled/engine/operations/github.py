"""Asking GitHub what it enforces."""

import os
from pathlib import Path

from bobsled.broker.github.client import connect
from bobsled.broker.github.protection import protection
from bobsled.contracts.views import Row
from bobsled.engine.core import Engine
from bobsled.engine.operations.repositories import require_registered, trusted_policy
from bobsled.engine.variables import Offered


def github_preflight(engine: Engine, repo: Path, env: Offered) -> Row:
    """Read-only. It needs a trusted config, which says where the credential may go."""
    repository = require_registered(engine, repo)
    policy, variables = trusted_policy(engine, repository, env)
    settings = policy.config.github
    github = connect(settings, Path(repository.path), {**os.environ, **variables})
    found = protection(github, repository.trust.target if repository.trust else None)
    shortcomings = found.shortcomings(settings.merge_method)
    return found.model_dump(mode="json") | {
        "host": settings.host,
        "digest": found.digest,
        "merge_method": "queue" if found.merge_queue else found.merge_method(settings.merge_method),
        "sufficient": not shortcomings,
        "shortcomings": shortcomings,
        "cautions": found.cautions(),
    }


OPERATIONS = (github_preflight,)
