"""Runs checks on a commit and turns their results into receipts."""

import threading
import uuid
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from pathlib import Path

from bobsled.attempts.checks import run_checks
from bobsled.contracts.attempts import CheckRequest
from bobsled.contracts.evidence import Receipt, Subject
from bobsled.engine.plant import Plant, Project
from bobsled.engine.workspaces import discard
from bobsled.project.policy import Policy


@dataclass(frozen=True)
class CheckRun:
    plant: Plant
    project: Project
    policy: Policy
    path: str
    commit: str
    base: str
    subject: Subject = "candidate"
    environment: str | None = None

    def receipts(self, names: Iterable[str], cancel: threading.Event) -> Generator[Receipt]:
        """One receipt per check, as each ends, from a fresh checkout of the commit's content."""
        plant, policy, store = self.plant, self.policy, self.plant.store
        folder = f"check-{uuid.uuid4().hex[:12]}"
        site = plant.site(folder, self.project, policy, self.commit, self.base, self.path, self.environment)
        binding = policy.binding(self.project.mirror.content(self.commit).tree, self.base)
        request = CheckRequest(site=site, checks={name: policy.config.checks[name] for name in names})
        try:
            for result in run_checks(request, plant.context(policy, cancel)):
                yield Receipt(
                    **result.model_dump(
                        include={"name", "outcome", "exit_code", "workspace", "started_at", "ended_at"}
                    ),
                    id=uuid.uuid4().hex[:12],
                    kind="check",
                    subject=self.subject,
                    argv=policy.public_config.checks[result.name].run,
                    refused_hosts=result.refused_hosts,
                    emulated=site.environment.emulated(site.resources),
                    commit=self.commit,
                    binding=binding,
                    output_digest=store.retain(Path(result.log).read_bytes())[0],
                    ledger=store.ledger.head,
                )
        finally:
            discard(plant, [folder])
