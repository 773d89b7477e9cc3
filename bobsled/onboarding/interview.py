"""`bobsled interview`: each answer edits the config, and is kept with its origin."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from bobsled.contracts.config import CLI_RUNNERS
from bobsled.contracts.identity import Person
from bobsled.contracts.names import CONFIG_PATH, POLICY_DIR
from bobsled.contracts.settings import Setting
from bobsled.errors import InvalidInput
from bobsled.git.user_repository import UserRepository
from bobsled.onboarding.ignores import NOT_FOR_PRETTIER
from bobsled.onboarding.machine import Machine
from bobsled.onboarding.questions import QUESTIONS, Question, present, question_named
from bobsled.onboarding.sitting import KEEP, NONE, Answer, Settings, Sitting
from bobsled.onboarding.stacks.folder import table
from bobsled.onboarding.unexpanded import has_config, unexpanded_config
from bobsled.onboarding.working_copy import WorkingCopy
from bobsled.project.config_edit import edited
from bobsled.project.snapshot import Snapshot
from bobsled.project.yaml_text import YamlText

ANSWERS = f"{POLICY_DIR}/interview.yaml"
Origin = Literal["terminal", "argument", "file", "proposal"]
_HEADER = f"{NOT_FOR_PRETTIER}# What `bobsled interview` was told. Only config.yaml has any effect.\n"


class Kept(Setting):
    answer: Any
    origin: Origin
    by: str
    at: str


class Interview:
    """Nothing reaches the disk before `save`, so an answer that is refused leaves no trace."""

    def __init__(self, inside: Path, machine: Machine) -> None:
        self._copy = WorkingCopy(inside)
        self._sitting = Sitting(self._copy, machine)
        if not has_config(self._copy):
            raise InvalidInput("no_config", f"There is no {CONFIG_PATH} yet. Run `bobsled init` first.")
        _validate(self._copy.text(CONFIG_PATH).encode())
        yaml = YamlText(ANSWERS, self._copy.text(ANSWERS))
        self._kept = yaml.validate(dict[str, Kept], yaml.data or {})

    @cached_property
    def _operator(self) -> Person:
        return UserRepository(self._copy.root).operator()

    @property
    def open(self) -> list[Question]:
        """One that was answered is open again if the config has since lost what a change needs."""
        needed = (name for name in ("builder", "checks") if not present(self._sitting, name))
        answered = self._kept.keys() - set(needed)
        return [question for question in QUESTIONS.values() if question.id not in answered]

    def ask(self, question: Question) -> dict[str, Any]:
        now = present(self._sitting, question.id)
        return {"id": question.id, "text": question.text, "proposal": question.propose(self._sitting), "present": now}

    def answer(self, question: Question, given: Answer, origin: Origin) -> None:
        try:
            given = _understood(given)
            if given == KEEP and question.id in ("builder", "checks") and not present(self._sitting, question.id):
                raise ValueError("There is nothing to keep yet.")
            text = self._edited({} if given == KEEP else question.apply(self._sitting, given))
        except (ValueError, InvalidInput) as error:
            raise InvalidInput("invalid_input", f"The answer to `{question.id}` was not taken. {error}") from None
        self._copy.put(CONFIG_PATH, text)
        person, at = self._operator, datetime.now(UTC).isoformat(timespec="seconds")
        self._kept[question.id] = Kept(answer=given, origin=origin, by=person.email or person.name, at=at)
        lines = (f"{name}: {json.dumps(dict(kept))}\n" for name, kept in self._kept.items())
        self._copy.put(ANSWERS, _HEADER + "".join(lines))

    def _edited(self, settings: Settings) -> str:
        """The config with these settings. Parsing a large one is slow, so it is skipped where nothing would change."""
        old = self._copy.text(CONFIG_PATH)
        if not settings or (new := edited(old.encode(), settings)) == old.encode():
            return old
        _validate(new)
        _require_runners(settings, self._sitting.written)
        return new.decode()

    def answer_all(self, given: Mapping[str, tuple[Answer, Origin]]) -> None:
        """In the order of the questions, so that a runner is declared before a route names it."""
        by_id = {question_named(name).id: answer for name, answer in given.items()}
        for name in filter(by_id.__contains__, QUESTIONS):
            self.answer(QUESTIONS[name], *by_id[name])

    def accept_proposals(self) -> None:
        for question in self.open:
            if proposal := question.propose(self._sitting):
                self.answer(question, proposal, "proposal")

    def save(self) -> None:
        self._copy.save()

    def summary(self, asked: Question | None = None) -> dict[str, Any]:
        question = asked or next(iter(self.open), None)
        if question:
            has_proposals = not asked and any(each.propose(self._sitting) for each in self.open)
            steps = [{"command": f"bobsled interview --answer {question.id}=ANSWER", "purpose": ""}]
            steps += [{"command": "bobsled interview --defaults", "purpose": "takes every proposal"}] * has_proposals
        return {
            "repo": str(self._copy.root),
            "question": question and self.ask(question),
            "open": [question.id for question in self.open],
            "answers": {name: dict(kept) for name, kept in self._kept.items()},
        } | ({"next": steps} if question else self._examined())

    def _examined(self) -> dict[str, Any]:
        from bobsled.onboarding.doctor import doctor  # It loads the sandbox and the runners, which few questions need.

        return doctor(self._copy.root, self._sitting.machine)


def answers_in(name: str, source: bytes) -> dict[str, tuple[Answer, Origin]]:
    """A YAML or JSON file with an answer for each question that it names."""
    yaml = YamlText(name, source)
    if not isinstance(yaml.data, dict):
        raise yaml.error((), "expected `question: answer` lines.")
    found: dict[str, tuple[Answer, Origin]] = {}
    for key, answer in yaml.validate(dict[str, Any], yaml.data).items():
        try:
            question = question_named(key)
        except InvalidInput as error:
            raise yaml.error((key,), error.message) from None
        if question.id in found:
            raise yaml.error((key,), "this question is answered twice. Keep one.")
        found[question.id] = answer, "file"
    return found


def _understood(given: Answer) -> Answer:
    if not isinstance(given, str):
        return given
    if not (given := given.strip()):
        raise ValueError("It is empty.")
    if given.startswith(("{", "[")) and not given.startswith("[ -"):
        structured: Answer = YamlText("the answer", given).data
        return structured
    if given.lower() in ("y", "yes"):
        raise ValueError(f"Give the value itself, or `{KEEP}`.")
    return {KEEP: KEEP, NONE: NONE, "no": NONE, "n": NONE}.get(given.lower(), given)


def _validate(config: bytes) -> None:
    unexpanded_config(Snapshot({CONFIG_PATH: config}, "working_copy"))


def _require_runners(settings: Settings, written: Settings) -> None:
    declared = table(written, "runners")
    for name in (str(route.get("runner")) for route in table(settings, "routes").values()):
        if name not in declared and name.lower() not in CLI_RUNNERS:
            raise ValueError(f"There is no runner named {name}. Add it with `bobsled interview runners`.")
