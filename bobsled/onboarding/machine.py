"""What onboarding knows of the machine that it runs on."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from bobsled.environments.execution import find_program


@dataclass(frozen=True)
class Machine:
    data_home: Path
    variables: Mapping[str, str] = field(repr=False)

    @property
    def path(self) -> str:
        return self.variables.get("PATH", os.defpath)

    def has(self, program: str) -> bool:
        return find_program(program, self.path) is not None
