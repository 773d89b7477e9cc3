"""A policy: advice for prompts, and perhaps a rule that every diff must meet."""

from typing import Annotated

from pydantic import BeforeValidator, NonNegativeInt

from bobsled.contracts.names import AgentRole
from bobsled.contracts.settings import Patterns, Setting, Texts, one_or_many


class Rule(Setting):
    """Deterministic limits on a diff. Each looks only at the files that the policy's `paths` name."""

    forbidden_paths: Patterns = ()
    """The diff may not add, edit or delete these."""
    locked_paths: Patterns = ()
    """The diff may not edit or delete those of these that the target has."""
    max_changed_files: NonNegativeInt | None = None
    """The most files that the diff may touch."""
    max_changed_lines: NonNegativeInt | None = None
    """The most lines, those added plus those removed."""
    no_secrets: bool = False
    """The diff may add no private key, and no token of a known format."""
    no_deleted_tests: bool = False
    """The diff may delete or rename no test."""

    def demands(self) -> list[str]:
        """The rule in words."""
        said = {
            f"Do not add, edit or delete: {', '.join(self.forbidden_paths)}.": bool(self.forbidden_paths),
            f"Do not edit or delete existing files in: {', '.join(self.locked_paths)}.": bool(self.locked_paths),
            f"Change at most {self.max_changed_files} files.": self.max_changed_files is not None,
            f"Add and remove at most {self.max_changed_lines} lines in all.": self.max_changed_lines is not None,
            "Add no private key or access token.": self.no_secrets,
            "Delete or rename no test.": self.no_deleted_tests,
        }
        return [demand for demand, applies in said.items() if applies]


class PolicyFile(Setting):
    """The header of a file in .bobsled/policies/, and its text. Empty `paths` and `roles` mean all."""

    owner: Texts = ()
    """Who approves a conflict with it, or waives its rule. By default, whoever holds the gate."""
    paths: Patterns = ()
    """The files that it is about. With none, all."""
    roles: Annotated[tuple[AgentRole, ...], BeforeValidator(one_or_many)] = ()
    """Whose prompts get it. With none, every role's."""
    rule: Rule | None = None
    """What is enforced on the diff, before any check runs."""
    text: str = ""
    """The advice. In Markdown, it is what follows the header."""

    def wording(self) -> str:
        """What an agent is told."""
        scope = [f"This applies to: {', '.join(self.paths)}."] * bool(self.paths)
        demands = [f"Enforced on the diff: {demand}" for demand in self.rule.demands()] if self.rule else []
        return "\n".join(filter(None, (*scope, self.text.strip(), *demands)))
