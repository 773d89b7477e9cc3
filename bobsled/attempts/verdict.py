"""Decides what a runner's output amounts to: a valid answer or a typed failure. Exit status 0 proves nothing."""

import re
from dataclasses import dataclass
from typing import Any

from bobsled.attempts.workbench import describe
from bobsled.contracts.attempts import AgentRequest, Failure, FailureKind
from bobsled.contracts.outputs import parse_output
from bobsled.environments.redaction import Redactor
from bobsled.environments.supervision import Exit
from bobsled.runners.adapter import Reading
from bobsled.runners.answers import object_in
from bobsled.runners.lines import Lines
from bobsled.runners.traffic import Traffic

_LONGEST_QUOTE = 600
_MOST_DENIALS = 20
_SIGNS: dict[FailureKind, str] = {
    "quota": r"rate.?limit|quota|usage limit|credit balance|billing|too many requests",
    "login": r"authenticat|unauthorized|invalid.{0,3}api.?key|not logged in|/login",
    "overload": r"overloaded|high demand|at capacity|server_error",
}
_STATUSES: dict[int, FailureKind] = {401: "login", 403: "login", 402: "quota", 429: "quota"}


@dataclass(frozen=True)
class Verdict:
    request: AgentRequest
    reading: Reading
    traffic: Traffic
    redactor: Redactor

    def of_finished(self) -> dict[str, Any] | Failure:
        """For a runner that printed its final event."""
        if self.reading.error is not None:
            return self._reported_error(self.reading.error)
        answer = object_in(self.reading.last_message) if self.reading.answer is None else self.reading.answer
        if answer is None:
            said = self._quote(self.reading.last_message)
            return self._invalid("ended without the JSON answer it was asked for." + (said and f" It said: {said}"))
        try:
            return parse_output(self.request.output, self.redactor.value(answer)).model_dump(mode="json")
        except ValueError as error:
            return self._invalid(f"gave an answer that is not valid: {error}.")

    def of_unfinished(self, ended: Exit, stdout: Lines, stderr: Lines) -> Failure:
        account = describe(ended, self.request.timeout_seconds)
        complaint = self._quote(stderr.recent, from_end=True)
        complaint = complaint and f" Its standard error ends: {complaint}"
        if ended.ending == "cancelled":
            return self._failure("cancelled", "was cancelled.")
        if ended.ending == "timeout":
            return self._failure("timeout", f"{account}. If it needs longer, raise `budgets.attempt_minutes`.")
        if ended.ending == "idle":
            waiting = self._quote(stdout.unfinished or stderr.unfinished, from_end=True)
            hint = f"It may have been waiting for input, after printing: {waiting}" if waiting else ""
            silence = f"was silent for {self.request.idle_seconds:g} seconds, and was stopped."
            return self._failure("idle", f"{silence} {hint or 'If it needs longer, raise `budgets.idle_minutes`.'}")
        if ended.ending == "not_started" or (ended.code in (126, 127) and not stdout.heard):
            remedy = "Check the program, and list any folder that it needs under `readable`."
            return self._failure("environment", f"could not be started.{complaint} {remedy}")
        if (
            stdout.unfinished.lstrip().startswith(b"{")
            and object_in(stdout.unfinished.decode(errors="replace")) is None
        ):
            cut = self._quote(stdout.unfinished, from_end=True)
            return self._failure("incomplete_output", f"{account} in the middle of a line, at: {cut}{complaint}")
        if self.traffic.status or self.traffic.unreachable:
            return self._reported_error(f"it {account}.{complaint}")
        if not stdout.heard:
            return self._failure("runner_error", f"{account} with no output.{complaint} Check that it can sign in.")
        kind: FailureKind = "incomplete_output" if ended.code == 0 else "runner_error"
        return self._failure(kind, f"{account} before giving a result.{complaint}{self._denials()}")

    def _reported_error(self, message: str) -> Failure:
        if self.traffic.unreachable:
            return self._failure("environment", f"{self.traffic.unreachable}. Check its `base_url` and the network.")
        status = self.traffic.status or self.reading.status or 0
        by_words = next((kind for kind, sign in _SIGNS.items() if re.search(sign, message, re.IGNORECASE)), None)
        kind = _STATUSES.get(status) or ("overload" if status >= 500 else by_words) or "runner_error"
        credential = self.request.runner.credential_env
        remedy = {
            "login": f"Check the key in {credential}, then resume." if credential else "Sign in, then resume.",
            "quota": "Resume when the limit has reset, or route to another runner.",
            "overload": "The provider is unavailable; resume later.",
        }.get(kind, "Check the route's model and the raw log.")
        return self._failure(kind, f"failed{f' with HTTP {status}' if status else ''}: {self._quote(message)} {remedy}")

    def _invalid(self, problem: str) -> Failure:
        return self._failure("invalid_output", problem + self._denials())

    def _denials(self) -> str:
        if not (denials := self.reading.denials):
            return ""
        listed = "; ".join(self.redactor.text(denial)[:200] for denial in denials[:_MOST_DENIALS])
        return f" Tool calls that were denied ({len(denials)}): {listed}"

    def _quote(self, said: str | bytes, from_end: bool = False) -> str:
        text = self.redactor.text(said if isinstance(said, str) else said.decode(errors="replace")).strip()
        if len(text) > _LONGEST_QUOTE:
            text = f"…{text[-_LONGEST_QUOTE:]}" if from_end else f"{text[:_LONGEST_QUOTE]}…"
        # The text is the agent's, and will be shown on a terminal.
        return text and '"' + "".join(letter if letter.isprintable() else " " for letter in text) + '"'

    def _failure(self, kind: FailureKind, predicate: str) -> Failure:
        return Failure(kind=kind, message=self.redactor.text(f"The runner {self.request.runner_name} {predicate}"))
