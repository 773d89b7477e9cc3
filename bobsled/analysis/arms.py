"""What keeps results apart, and which of their columns the statistics need. The control plane groups them so."""

from dataclasses import dataclass, fields


@dataclass(frozen=True)
class Arm:
    """A pair under one set of conditions. Results of different arms are never pooled."""

    runner: str
    model: str
    role: str
    benchmark_version: str | None
    variant: str | None
    prompt: str | None
    prompt_digest: str | None
    simulated: bool

    @property
    def pair(self) -> str:
        return f"{self.runner}/{self.model}"


KEYS = tuple(field.name for field in fields(Arm))
MEASURES = ("resolved", "cost_usd", "seconds", "input_tokens", "output_tokens", "has_bug")
COLUMNS = ("task", *MEASURES, "checks_passed", "cost_estimated", "source", "model_confirmed")
