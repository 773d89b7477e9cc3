"""The closed vocabularies: one word per concept, the same in code, CLI and docs."""

from typing import Literal

State = Literal[
    "draft_intent",
    "awaiting_intent_approval",
    "designing",
    "awaiting_spec_approval",
    "planning",
    "awaiting_plan_approval",
    "building",
    "verifying",
    "reviewing",
    "awaiting_pr_approval",
    "ready_to_deploy",
    "awaiting_release_approval",
    "deploying",
    "monitoring",
    "completed",
    "blocked",
    "failed",
    "cancelled",
]
"""The order matters: it is the path that a change takes."""
ENDED: tuple[State, ...] = ("completed", "failed", "cancelled")

Origin = Literal["intent", "branch", "config"]
Risk = Literal["low", "routine", "high"]
ArtifactName = Literal["intent", "spec", "plan"]
GateName = Literal["intent", "spec", "plan", "pr", "release"]
GateRole = Literal["product_owner", "engineer", "technical_lead", "code_owner", "release_manager"]
ReviewRole = Literal["routine_review", "security_review"]
AgentRole = Literal[
    "capture_intent",
    "design_spec",
    "implementation_plan",
    "build",
    "routine_review",
    "security_review",
    "verify",
    "diagnose_incident",
]
RunnerKind = Literal["claude", "codex", "copilot", "command"]
Profile = Literal["read_only", "isolated", "brokered"]
Verdict = Literal["approve", "changes_requested", "blocked"]
Severity = Literal["critical", "important", "minor"]

BlockReason = Literal[
    "independence",
    "rework_limit",
    "budget",
    "quota",
    "login",
    "question",
    "interrupted",
    "environment",
    "runner_output",
    "empty_diff",
    "no_checks",
    "check_unavailable",
    "target_broken",
    "untrusted",
    "repository",
    "checkout",
    "config",
    "conflict",
    "records",
    "review",
    "timeout",
    "predecessor",
    "grant",
    "github",
    "landed_unverified",
    "uncertain_effect",
    "internal_error",
]

POLICY_DIR = ".bobsled"
CONFIG_PATH = ".bobsled/config.yaml"
RECORDS_DIR = ".bobsled/changes"
