"""Where a repository's target is, for those who look often and must not wait for the network."""

from bobsled.contracts.repository import Repository
from bobsled.engine.github.link import last_fetched
from bobsled.engine.plant import Project


def known_target(project: Project, repository: Repository) -> str:
    """On GitHub, the commit that was fetched last."""
    trust = repository.trust
    name = trust.target if trust else repository.default_branch
    fetched = last_fetched(project, name) if trust and trust.landing == "github" else None
    return fetched or project.user.branch(name).commit
