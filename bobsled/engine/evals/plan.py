"""What a run would do: its arms, its tries, and what each agent is told."""

import random
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath

from bobsled.contracts.base import digest
from bobsled.contracts.config import Config, Pair, Runner
from bobsled.contracts.names import Profile
from bobsled.contracts.suites import EvalTask, Suite
from bobsled.contracts.views import Row
from bobsled.engine.briefing import output_kind
from bobsled.engine.evals.day import spent_today
from bobsled.engine.evals.journal import known_tasks, rows
from bobsled.engine.store import Store
from bobsled.errors import InvalidInput
from bobsled.evals import forecast
from bobsled.git import diffs
from bobsled.git.mirror import Mirror
from bobsled.project.policy import Policy
from bobsled.project.prompts import bundle, instructions_digest
from bobsled.project.snapshot import PROMPTS, Snapshot, instructions_at
from bobsled.workflow.due import RunAgent
from bobsled.workflow.routing import lineup_for, profile_for, runner_of

CURRENT = "current"


@dataclass(frozen=True)
class Arm:
    """A pair with a prompt."""

    pair: Pair
    runner: Runner
    profile: Profile
    prompt: str | None
    snapshot: Snapshot
    prompt_digest: str

    @property
    def name(self) -> str:
        return f"{self.pair} [{self.prompt}]" if self.prompt else str(self.pair)


@dataclass(frozen=True)
class Try:
    id: str
    task: EvalTask
    arm: Arm
    repeat: int


@dataclass(frozen=True)
class Plan:
    suite: Suite
    policy: Policy
    arms: tuple[Arm, ...]
    repeats: int
    given_budget: float | None
    """A person's. As for a change, it takes the place of the day's."""

    @property
    def budget(self) -> float:
        return self.given_budget or self.policy.config.budgets.change_usd

    def left_today(self, store: Store) -> float:
        config = self.policy.config
        return config.budgets.day_usd - spent_today(store, self.suite.repository_id, config).usd

    @cached_property
    def by_task(self) -> list[list[Try]]:
        """Shuffled, as a race needs, and always alike, so that a resumed one sees what the first saw."""
        tasks = random.Random(self.suite.name).sample(self.suite.tasks, len(self.suite.tasks))
        return [[self._try(t, arm, n) for n in range(1, self.repeats + 1) for arm in self.arms] for t in tasks]

    @cached_property
    def tries(self) -> list[Try]:
        return [one for group in self.by_task for one in group]

    def _try(self, task: EvalTask, arm: Arm, repeat: int) -> Try:
        return Try(self._try_id(task, str(arm.pair), arm.runner, arm.prompt_digest, repeat), task, arm, repeat)

    def _try_id(self, task: EvalTask, pair: str, runner: Runner, prompt_digest: str, repeat: int) -> str:
        # Not the task's origin: a suite that is mined again, with another check, still has its results.
        return digest([self.suite.name, task.id, task.start, pair, runner, prompt_digest, repeat])

    def require_same_runners(self, store: Store) -> None:
        """Results are pooled by their runner's name, so within a suite one name never stands for two runners."""
        tasks = known_tasks(store, self.suite.name)
        runners = {(arm.pair.runner, arm.runner.simulated): arm.runner for arm in self.arms}
        for row in rows(store, "eval_results", suite=self.suite.name, source="run"):
            name, task = row["runner"], tasks.get(row["task"])
            if task and (runner := runners.get((name, row["simulated"]))):
                pair = f"{name}/{row['requested_model']}"
                if row["id"] != self._try_id(task, pair, runner, row["prompt_digest"], int(row["run_id"])):
                    fault = (
                        f"The settings of the runner {name} have changed since it gave results in {self.suite.name}."
                    )
                    raise InvalidInput("invalid_input", f"{fault} Give the runner or the suite a new name.")

    def prompt_for(self, one: Try, mirror: Mirror) -> str:
        role, task, checks = self.suite.role, one.task, self.policy.public_config.checks
        policies = {name: file for name, file in self.policy.files.items() if role in (file.roles or (role,))}
        # The notes are those of the task's own time: today's may describe the fix.
        notes = instructions_at(mirror, task.base)
        listed = (f"{name}: {shlex.join(checks[name].run)} (in {checks[name].cwd})" for name in task.checks)
        sections = [
            *((f"Policy: {name}", file.wording()) for name, file in policies.items()),
            *((f"The repository's notes for agents: {path}", text) for path, text in notes.items()),
            ("The checks that must pass", "\n".join(listed)),
            ("Your task", task.text),
            ("The owned paths", "**" * (role == "build")),
            ("The whole diff", diffs.patch(mirror, task.base, task.start).decode(errors="replace").replace("\0", " ")),
        ]
        return bundle(role, output_kind(RunAgent(role)), one.arm.snapshot, sections)

    def results(self, store: Store) -> dict[str, Row]:
        wanted = {one.id for one in self.tries}
        return {r["id"]: r for r in rows(store, "eval_results", suite=self.suite.name) if r["id"] in wanted}

    def estimate(self, store: Store) -> Row:
        suite, done = self.suite, self.results(store)
        same = {"repository_id": suite.repository_id, "role": suite.role}
        in_changes = (
            row | {"requested_model": row["model"]}
            for row in store.pair_results(suite.repository_id)
            if row["role"] == suite.role
            for _ in range(row["attempts"])
        )
        earlier = [row for row in (*rows(store, "eval_results", **same), *in_changes) if row["cost_usd"] is not None]

        def of_arm(arm: Arm) -> Row:
            key = (arm.pair.runner, arm.pair.model, arm.runner.simulated)
            seen = [r["cost_usd"] for r in earlier if (r["runner"], r["requested_model"], r["simulated"]) == key]
            each, basis = forecast.cost_of_one(suite.role, arm.pair.model, seen, self.policy.prices)
            left = sum(one.arm is arm and one.id not in done for one in self.tries)
            return {
                "name": arm.name,
                "to_run": left,
                "cost_usd": 0.0 if not left else None if each is None else each * left,
                "basis": basis,
                "billed": not arm.runner.uses_login,
                "simulated": arm.runner.simulated,
            }

        arms, gap = [of_arm(arm) for arm in self.arms], forecast.detectable_gap(len(suite.tasks), len(self.arms))
        costs = [arm["cost_usd"] for arm in arms]
        return {
            "suite": suite.name,
            "role": suite.role,
            "tasks": len(suite.tasks),
            "total": len(self.tries),
            "to_run": len(self.tries) - len(done),
            "arms": arms,
            "cost_usd": None if None in costs else sum(costs),
            "budget_usd": self.budget,
            "left_today_usd": max(self.left_today(store), 0),
            "within_the_day": self.given_budget is None,
            "detectable_gap": gap,
            "power": forecast.in_words(gap, len(suite.tasks)),
        }


def arms_of(
    store: Store, suite: Suite, policy: Policy, pairs: Sequence[str], prompts: Mapping[str, str | None]
) -> tuple[Arm, ...]:
    """With no pairs given, those of the role's route. A prompt with no text is the repository's own."""
    config, role = policy.config, suite.role
    routed = role in config.routes or "default" in config.routes or not pairs
    lineup = lineup_for(role, "routine", config)[0] if routed else None
    chosen = dict.fromkeys([pair_named(text, config) for text in pairs] or (lineup.pairs if lineup else ()))
    names = {row["prompt_digest"]: row["prompt"] for row in rows(store, "eval_results", suite=suite.name, source="run")}
    arms: dict[tuple[Pair, str], Arm] = {}
    for name, text in (prompts or {CURRENT: None}).items():
        snapshot = policy.snapshot if text is None else _with_prompt(policy.snapshot, role, text)
        found, label = instructions_digest(role, snapshot), None if text is None else name
        # Results are pooled by their prompt's name, so one name never stands for two texts.
        names.setdefault(found, f"{name}@{found[:8]}" if label in names.values() else label)
        for pair in chosen:
            runner = runner_of(pair, config)
            usual: Profile = "read_only" if role != "build" else "brokered" if runner.uses_login else "isolated"
            profile = profile_for(role, lineup, runner) if lineup else usual
            arms[pair, found] = Arm(pair, runner, profile, names[found], snapshot, found)
    return tuple(arms.values())


def _with_prompt(snapshot: Snapshot, role: str, text: str) -> Snapshot:
    def is_replaced(path: str) -> bool:
        return path.startswith(f"{PROMPTS}/") and PurePosixPath(path).stem.lower() == role

    kept = {path: data for path, data in snapshot.files.items() if not is_replaced(path)}
    return replace(snapshot, files=kept | {f"{PROMPTS}/{role}.md": text.encode()})


def pair_named(text: str, config: Config) -> Pair:
    pair = Pair.written(text)
    if config.runner(pair.runner) is None:
        known = ", ".join(config.runner_names())
        raise InvalidInput("invalid_input", f"There is no runner named {pair.runner}. Use one of: {known}.")
    return pair
