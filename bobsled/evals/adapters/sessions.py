"""Cases for a session's life: probe, start, resume, stop, and what it reports on the way."""

import json
from pathlib import Path
from typing import get_args

from bobsled.contracts.attempts import AgentEvent, EventType
from bobsled.contracts.config import Price
from bobsled.environments.providers import open_execution
from bobsled.evals.adapters.rig import DONE, SERVED, Rig, events_of, expect, failure_of
from bobsled.evals.scripted.steps import Answer, Fail, Run, Say, Stall, Write
from bobsled.evals.scripted.wires import INPUT_TOKENS, OUTPUT_TOKENS
from bobsled.runners.answers import parse_object
from bobsled.runners.clis import CLIS
from bobsled.runners.probe import asker, locate, models_of, version_of
from bobsled.runners.registry import adapter_for

# More than Linux allows in one argument.
_LONG_PROMPT = "consideration " * 10_000
_CACHED = 40


def probe(rig: Rig) -> str | None:
    request = rig.request()
    program = locate(request.runner_name, request.runner, request.site.path)
    if rig.kind == "command":
        return None
    (home := rig.folder / "home").mkdir()
    sandbox = open_execution(request.site, rig.context.runtime.loop, rig.folder / "family.json")
    ask = asker(request.runner_name, program, request.site.path, sandbox, home)
    version, tested = version_of(ask), CLIS[rig.kind].tested_version
    expect(version, "It does not say which version it is.")
    expect(models_of(rig.kind, ask), "It lists no models.")
    return f"Version {version}" + ("." if version == tested else f", which is untested; the tested one is {tested}.")


def start(rig: Rig) -> None:
    rig.model.cached_tokens = _CACHED
    result = rig.succeed(rig.request(DONE, prices={SERVED: Price(input=1, output=2)}))
    expect(result.output and result.output["summary"] == "Done.", f"The answer came back as {result.output}.")
    expect(result.session_id, "It named no session.")
    expect(result.resolved_models == (SERVED,), f"The served model was read as {result.resolved_models}.")
    counted = (result.usage.input_tokens, result.usage.output_tokens, result.usage.cache_read_tokens)
    expect(counted == (INPUT_TOKENS, OUTPUT_TOKENS, _CACHED), f"The usage was read as {result.usage}.")
    expect(result.cost_usd and result.cost_estimated, "The cost was not estimated, and labelled so.")


def prompt_on_stdin(rig: Rig) -> None:
    rig.succeed(rig.request(DONE, prompt=f"FIRST {_LONG_PROMPT}LAST"))
    expect(f"FIRST {_LONG_PROMPT}LAST" in rig.last_told, "A long prompt did not reach the model whole.")


def resume(rig: Rig) -> None:
    first = rig.request(Answer({"question": "Tabs or spaces?"}), DONE)
    asked = rig.succeed(first)
    answered = rig.succeed(first.but(session_id=asked.session_id, prompt="Use spaces."))
    expect(answered.session_id == asked.session_id, "The answer went to another session.")
    expect("Tabs or spaces?" in rig.last_told, "The session forgot its first turn.")
    expect(answered.usage == asked.usage, f"Equal turns were charged {asked.usage} and {answered.usage}.")
    costs = [round(turn.cost_usd or 0, 9) for turn in (asked, answered)]
    expect(costs[0] == costs[1], f"Equal turns cost {costs}.")


def repair(rig: Rig) -> None:
    request = rig.request(Answer({"needs_paths": []}), DONE, prompt="REMEMBER THIS")
    result = rig.succeed(request)
    expect("summary: Field required" in rig.last_told, "The model was not told what was wrong.")
    expect("REMEMBER THIS" in rig.last_told, "The repair was not asked for in the same session.")
    expect(result.usage.input_tokens == 2 * INPUT_TOKENS, f"Two turns were charged as {result.usage}.")
    expect(any(event.data.get("repair") for event in events_of(request)), "The transcript does not show the repair.")


def cancel(rig: Rig) -> None:
    request = rig.request(Write("new.txt", "new\n"), Run("sleep 100"))
    result = rig.cancel_once(request, lambda events: any(event.type == "command" for event in events))
    failure_of(result, "cancelled")
    expect(rig.changed(result) == {"new.txt": "new\n"}, "Its edits were not kept.")


def time_limit(rig: Rig) -> None:
    rig.fail(rig.request(Stall(), timeout_seconds=3), "timeout")


def live_events(rig: Rig) -> None:
    wanted, seen = set(get_args(EventType)) - {"unknown"}, set[str]()

    def all_seen(events: list[AgentEvent]) -> bool:
        # Bobsled adds lifecycle events of its own, and an error once the run is over.
        seen.update(event.type for event in events if event.type != "lifecycle" or "began" in event.text)
        return wanted <= seen

    # Twice, since Codex says nothing of its first retry.
    hiccup = Fail(500, once=True)
    steps = hiccup, hiccup, Write("new.txt", "new\n"), Run("true"), Say("Thinking aloud."), Stall()
    request = rig.request(*steps, idle_seconds=30)
    result = rig.cancel_once(request, all_seen)
    expect(wanted <= seen, f"While it ran, there was no event of type {', '.join(sorted(wanted - seen))}.")
    failure_of(result, "cancelled")


def raw_events(rig: Rig) -> str | None:
    """The raw log is whole enough to be read again, with an event of an unknown type put into it."""
    request = rig.request(Run("true"), DONE)
    result = rig.succeed(request)
    lines = [line for line in Path(result.raw_log or "").read_text().split("\n") if parse_object(line)]
    novel = {"type": "from_a_later_version", "size": 3}
    adapter = adapter_for(request, rig.context.secrets)
    events = [event for line in (*lines[:1], json.dumps(novel), *lines[1:]) for event in adapter.feed(line.encode())]
    expect(any(event.type == "command" for event in events), "The raw log lacks the command.")
    expect(any((event.type, event.data) == ("unknown", novel) for event in events), "An unknown event was dropped.")
    expect(adapter.reading.finished and not adapter.reading.error, "The raw log does not lead to the result.")
    strange = sorted({event.text for event in events_of(request) if event.type == "unknown"})
    return f"Kept as unknown: {', '.join(strange)}." if strange else None


CASES = (probe, start, prompt_on_stdin, resume, repair, cancel, time_limit, live_events, raw_events)
