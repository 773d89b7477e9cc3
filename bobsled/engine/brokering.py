"""What the broker is handed for one attempt: who may do what, and where it is written down."""

from dataclasses import dataclass

from bobsled.contracts.attempts import Action
from bobsled.contracts.identity import Attempt
from bobsled.engine.handle import Handle
from bobsled.project.policy import Policy
from bobsled.workflow.agents import RecordAction
from bobsled.workflow.rules import objection_to


@dataclass(frozen=True)
class Gatekeeper:
    handle: Handle
    attempt: Attempt
    policy: Policy

    def authorize(self, action: Action) -> str | None:
        change, policy = self.handle.change, self.policy
        if change.attempt(self.attempt.id).outcome != "running":
            return "This attempt has been cancelled."
        locks = action.paths and any(file.rule and file.rule.locked_paths for file in policy.files.values())
        matters = locks or action.deletes
        existing = frozenset(self.handle.mirror.entries(self.attempt.base, *action.paths) if matters else ())
        return objection_to(action, change, self.attempt, policy.config, policy.files, existing)

    def record(self, action: Action, objection: str | None) -> None:
        with self.handle.lock:
            self.handle.note(RecordAction(self.attempt.id, action, objection))
