"""What one run of the interview knows: the config as it stands, and the machine."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from bobsled.contracts.config import Pair
from bobsled.contracts.names import CONFIG_PATH
from bobsled.onboarding.machine import Machine
from bobsled.onboarding.stacks.folder import table
from bobsled.onboarding.working_copy import WorkingCopy
from bobsled.project.yaml_text import YamlText

Settings = dict[str, Any]
Answer = str | list[Any] | Settings
KEEP, NONE = "keep", "none"
REVIEWS = ("routine_review", "security_review")


@lru_cache(maxsize=1)
def _parsed(config: str) -> Settings:
    """Each question looks at it several times."""
    return table(YamlText(CONFIG_PATH, config).data)


@dataclass
class Sitting:
    copy: WorkingCopy
    machine: Machine

    @property
    def written(self) -> Settings:
        return _parsed(self.copy.text(CONFIG_PATH))

    @cached_property
    def installed(self) -> list[Pair]:
        from bobsled.onboarding.routes import usable_pairs  # It loads the runners, which few questions need.

        return usable_pairs(self.machine.path, self.machine.data_home)

    def replacing(self, new: Settings, *place: str) -> Settings:
        """Settings merge, so what the new ones lack is taken away by name."""
        return dict.fromkeys(table(self.written, *place)) | new

    def routed(self, *roles: str) -> Settings:
        """The route of the first of these roles that has one."""
        return next(filter(None, (table(self.written, "routes", role) for role in roles)), {})
