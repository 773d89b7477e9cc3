"""Runners, routes, trials and the adapter suite."""

from collections import Counter

from bobsled.cli.render.console import STYLES, heading, line, quote, table, text, word
from bobsled.client.transport import Json
from bobsled.sdk import words
from bobsled.sdk.words import cost_of, duration


def runners(result: Json) -> None:
    rows = (
        (
            f"{probe['name']}{' [simulated]' * probe['simulated']}",
            word(words.health_of(probe)),
            f"{probe['version'] or ''}{' (untested)' * bool(probe['version'] and probe['tested'] is False)}",
            words.sign_in_of(probe),
            len(probe["models"]) or "",
            words.last_trial_of(probe),
            ", ".join(probe["profiles"]),
        )
        for probe in result["runners"]
    )
    table(("runner", "state", "version", "sign-in", "models", "trial", "profiles"), rows, whole=3)
    for probe in result["runners"]:
        for model, overload in probe["paused_models"].items():
            heading(f"{probe['name']}/{model} is paused until {overload['until'][:19]} UTC")
            quote(overload["cause"])
        if paused := probe["paused"]:
            heading(f"{probe['name']} is paused until {paused['until'][:19]} UTC")
            quote(paused["cause"])
        elif probe["problem"]:
            heading(probe["name"])
            quote(probe["problem"])
        elif probe["tested"] is False:
            line(f"\nThis version of {probe['name']} is untested. `bobsled eval adapters` checks it, at no cost.")


def _pair(pair: Json) -> str:
    return f"{pair['runner']}/{pair['model']}{' [simulated]' * pair['simulated']}"


def routes(result: Json) -> None:
    rows: list[tuple[object, ...]] = []
    problems: dict[str, None] = {}
    for risks, route in words.by_likeness(result["routes"]):
        if route["runner"] is None:
            rows.append((route["role"], risks, word("none"), "", "", "", ""))
            problems[route["problem"]] = None
            continue
        standing_in = [(p, "fallback") for p in route["fallbacks"]] + [
            (p, "if checks fail") for p in route["escalate_to"]
        ]
        for pair, why in ((route, route["source"]), *standing_in):
            head = (route["role"], risks) if pair is route else ("", "")
            shown = text(f"{_pair(pair)} (not usable)", "red") if pair["problem"] else _pair(pair)
            evidence = word(route["evidence"]) if pair is route else ""
            rows.append((*head, shown, pair["family"] or "unknown", pair["profile"], why, evidence))
            if pair["problem"]:
                problems[f"{pair['runner']}: {pair['problem']}"] = None
    table(("role", "risk", "pair", "family", "profile", "why", "evidence"), rows)
    for role, note in dict.fromkeys(
        (r["role"], r["evidence_note"]) for r in result["routes"] if r.get("evidence_note")
    ):
        line(f"{role}: {note}")
    if problems:
        heading("Not usable now")
        quote("\n".join(problems))
    heading("Independence, if each model is served as requested")
    for risks, review in words.by_likeness(result["independence"]):
        tone, verdict = words.forecast_of(review)
        line(f"{review['role']} at {risks} risk: ", text(verdict, STYLES[tone]))


def conformance(result: Json) -> None:
    cases = result["cases"]
    why = {case["case"]: case["detail"] for case in cases if case["outcome"] == "skipped"}
    table(("case", "", ""), ((case["case"], word(case["outcome"]), why.get(case["case"], "")) for case in cases))
    for case in cases:
        if case["outcome"] == "failed":
            heading(case["case"])
            quote(case["detail"])
    line(
        f"\nThe environment {result['environment']} ({result['provider']}): ",
        word("passed" if result["passed"] else "failed"),
    )
    for name, label in result["labels"].items():
        line(f"{name.replace('_', ' ')}: ", word(label))
    if result["simulated"]:
        line("This is part of a simulated runner's trial, and does not count. Run `bobsled trial` with no runner.")


def trial(result: Json) -> None:
    if result["conformance"]:
        conformance(result["conformance"])
    kind = "live" if result["live"] else "simulated"
    line(
        f"{result['runner']}/{result['model']} ({kind}, {result['profile']}): ",
        word("passed" if result["passed"] else "failed"),
    )
    quote(result["detail"])
    cost = cost_of(result)
    served = ", ".join(result["resolved_models"]) or "an unreported model"
    line(f"Served by {served}, in {duration(result['started_at'], result['ended_at'])}; cost {cost}.")
    line(text(result["log"], "dim"))


def suite(result: Json) -> None:
    outcomes = {(case["case"], case["runner"]): case["outcome"] for case in result["results"]}
    cases, names = (list(dict.fromkeys(column)) for column in zip(*outcomes, strict=True))
    table(("case", *names), ((case, *(word(outcomes.get((case, name), "")) for name in names)) for case in cases))
    for case in result["results"]:
        if case["outcome"] != "passed" and case["detail"]:
            heading(f"{case['runner']}, {case['case']}: {case['outcome']}")
            quote(case["detail"])
    counts = ", ".join(f"{count} {outcome}" for outcome, count in Counter(outcomes.values()).items())
    line(f"\n{counts}. The model was simulated; `bobsled trial RUNNER` tries a real one.")


def cases(result: Json) -> None:
    for case in result["cases"]:
        line(word("passed" if case["passed"] else "failed"), "  ", case["name"])
        if not case["passed"]:
            quote(f"It was {case['detail']}.")
    line(f"\nCases of your own, from .bobsled/evals/policies.yaml: {result['own'] or 'none'}.")
    if not result["passed"]:
        line("Mend the config, or say what you mean there, in a case of the same name.")
