"""Decides what a runner's output amounts to: a valid answer or a typed failure. Exit status 0 proves nothing."""

import re
from dataclasses import dataclass
from typing import Any

from bobsled.contracts.attempts import AgentRequest, Failure, FailureKind
from bobsled.contracts.outputs import parse_output
from bobsled.environments.redaction import Redactor
from bobsled.environments.supervision import Exit, describe
from bobsled.runners.adapter import Reading
from bobsled.runners.answers import object_in
from bobsled.runners.lines import Lines
from bobsled.runners.resets import in_message
from bobsled.runners.traffic import Traffic

_LONGEST_QUOTE = 600
_MOST_DENIALS = 20
# Providers' whole phrases: a lone word may as well be a file's name, and these failures stop a runner being used.
_SIGNS: dict[FailureKind, str] = {
    "quota": (
        r"rate.limit.(error|exceeded|reached)|(exceeded|hit|reached) (a|the|your) [\w' -]{0,30}rate limit"
        r"|(been|was|are) rate.limited|(hit|reached) your [\w' -]{0,20}limit|usage.limit.(has been )?(reached|exceeded)"
        r"|insufficient_quota|(?<!disk )quota.exceeded|exceeded your [\w ]{0,20}quota|you have no quota"
        r"|credit balance is too low|out of (credits|extra usage)|billing_(error|hard_limit_reached)|too many requests"
        r"|hit your spend cap"
    ),
    "login": (
        r"authentication.(error|failed|required)|(failed to|not|could not) authenticated?|no authentication information"
        r"|401:? unauthorized|invalid.{0,3}api.?key|not logged in|run /login|(sign|log) in again"
    ),
    "overload": (
        r"overloaded_error|(is|are|currently|error:) overloaded|^overloaded$|high demand|at capacity|server_error"
    ),
}
_TOO_LONG = re.compile(
    r"prompt is too long|input exceeds the (maximum length|context window)|context_length_exceeded"
    r"|maximum context length|ran out of room in the model's context|exceeds the model's prompt budget",
    re.IGNORECASE,
)
_SHORTEN = "That is more than it can read at once. Route to one with a larger context, or split the change."
_STATUSES: dict[int, FailureKind] = {401: "login", 403: "login", 402: "quota", 429: "quota"}


@dataclass(frozen=True)
class Verdict:
    request: AgentRequest
    reading: Reading
    traffic: Traffic
    redactor: Redactor
    denials: tuple[str, ...]

    def of_finished(self) -> dict[str, Any] | Failure:
        """For a runner that printed its final event."""
        if self.reading.error is not None:
            return self._reported_error(self.reading.error)
        try:
            return self._output()
        except ValueError as flaw:
            said = "" if self._answer() is not None else self._quote(self.reading.last_message)
            problem = f"gave no valid answer: {flaw}.{said and f' It said: {said}'}{self._denials()}"
            return self.failure("denied" if self.denials else "invalid_output", problem)

    def repairable_flaw(self) -> str | None:
        """An agent that was denied its tools and gave no answer has none to put right, and would make one up."""
        if self.reading.error is not None or (self.denials and not self._answer()):
            return None
        try:
            self._output()
        except ValueError as flaw:
            return str(flaw)
        return None

    def _answer(self) -> object:
        return object_in(self.reading.last_message) if self.reading.answer is None else self.reading.answer

    def _output(self) -> dict[str, Any]:
        if (answer := self._answer()) is None:
            raise ValueError("it ended without the JSON object that was asked for")
        return parse_output(self.request.output, self.redactor.value(answer)).model_dump(mode="json")

    def of_unfinished(self, ended: Exit, stdout: Lines, stderr: Lines) -> Failure:
        account = describe(ended, self.request.timeout_seconds)
        complaint = self._quote(stderr.recent, from_end=True)
        complaint = complaint and f" Its standard error ends: {complaint}"
        if ended.ending == "cancelled":
            return self.failure("cancelled", "was cancelled.")
        # A runner that fell silent, or was halted, may have been waiting for its quota.
        if ended.ending == "halted" or (ended.ending == "idle" and self.traffic.status == 429):
            return self._reported_error(self.traffic.complaint)
        if ended.ending == "timeout":
            return self.failure("timeout", f"{account}. If it needs longer, raise `budgets.attempt_minutes`.")
        if ended.ending == "idle":
            waiting = self._quote(stdout.unfinished or stderr.unfinished, from_end=True)
            hint = f"It may have been waiting for input, after printing: {waiting}" if waiting else ""
            silence = f"was silent for {self.request.idle_seconds:g} seconds, and was stopped."
            return self.failure("idle", f"{silence} {hint or 'If it needs longer, raise `budgets.idle_minutes`.'}")
        if ended.ending == "not_started" or (ended.code in (126, 127) and not stdout.heard):
            remedy = "Check the program, and list any folder that it needs under `readable`."
            return self.failure("environment", f"could not be started.{complaint} {remedy}")
        if (
            stdout.unfinished.lstrip().startswith(b"{")
            and object_in(stdout.unfinished.decode(errors="replace")) is None
        ):
            cut = self._quote(stdout.unfinished, from_end=True)
            return self.failure("incomplete_output", f"{account} in the middle of a line, at: {cut}{complaint}")
        if self.traffic.status or self.traffic.unreachable or self.traffic.broke_off:
            return self._reported_error(f"it {account}.{complaint}")
        if self.request.runner.uses_login and _by_words(complaint):
            return self._reported_error(self._quote(stderr.recent, from_end=True).strip('"'))
        if _TOO_LONG.search(complaint):
            return self.failure("runner_error", f"refused the prompt.{complaint} {_SHORTEN}")
        if not stdout.heard:
            return self.failure("runner_error", f"{account} with no output.{complaint} Check that it can sign in.")
        kind: FailureKind = "incomplete_output" if ended.code == 0 else "runner_error"
        return self.failure(kind, f"{account} before giving a result.{complaint}{self._denials()}")

    def _reported_error(self, message: str) -> Failure:
        if self.traffic.unreachable:
            return self.failure("environment", f"{self.traffic.unreachable}. Check its `base_url` and the network.")
        if self.traffic.broke_off:
            return self.failure("incomplete_output", "got only part of a reply from its provider. Resume to try again.")
        status = self.traffic.status or self.reading.status or 0
        kind = _STATUSES.get(status) or ("overload" if status >= 500 else _by_words(message)) or "runner_error"
        resets_at = self.traffic.resets_at or self.reading.resets_at
        remedy = {
            "login": self._login_remedy(),
            "quota": "Resume when the limit has reset, or route to another runner.",
            "overload": "The provider is unavailable; resume later.",
        }.get(kind, _SHORTEN if _TOO_LONG.search(message) else "Check the route's model and the raw log.")
        failure = self.failure(
            kind, f"failed{f' with HTTP {status}' if status else ''}: {self._quote(message)} {remedy}"
        )
        return failure.but(resets_at=resets_at or in_message(message)) if kind == "quota" else failure

    def _login_remedy(self) -> str:
        runner = self.request.runner
        if runner.uses_login:
            return f"Sign in again with `bobsled runners login {self.request.runner_name}`, then resume."
        return (
            f"Check the key in {runner.credential_env}, then resume."
            if runner.credential_env
            else "Sign in, then resume."
        )

    def _denials(self) -> str:
        if not self.denials:
            return ""
        listed = "; ".join(_printable(self.redactor.text(denial)[:200]) for denial in self.denials[:_MOST_DENIALS])
        return f" Tool calls that were denied ({len(self.denials)}): {listed}"

    def _quote(self, said: str | bytes, from_end: bool = False) -> str:
        text = self.redactor.text(said if isinstance(said, str) else said.decode(errors="replace")).strip()
        if len(text) > _LONGEST_QUOTE:
            text = f"…{text[-_LONGEST_QUOTE:]}" if from_end else f"{text[:_LONGEST_QUOTE]}…"
        return text and f'"{_printable(text)}"'

    def failure(self, kind: FailureKind, predicate: str) -> Failure:
        return Failure(kind=kind, message=self.redactor.text(f"The runner {self.request.runner_name} {predicate}"))


def _by_words(message: str) -> FailureKind | None:
    return next((kind for kind, sign in _SIGNS.items() if re.search(rf"\b(?:{sign})\b", message, re.I)), None)


def _printable(text: str) -> str:
    # The text is the agent's, and will be shown on a terminal.
    return "".join(letter if letter.isprintable() else " " for letter in text)
