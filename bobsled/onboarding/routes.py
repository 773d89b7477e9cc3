"""Routes for a first config, from the agent CLIs on this machine."""

from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from pathlib import Path

from bobsled.attempts.preflight import probe_runner
from bobsled.contracts.config import CLI_RUNNERS, Config, Pair, Runner
from bobsled.contracts.runners import Probe
from bobsled.workflow.families import family_of

# Each vendor's middle tier. What the installed version lists decides the exact name.
_PREFERRED = {
    "claude": ("sonnet",),
    "codex": ("gpt-*-sol", "gpt-5.5"),
    "copilot": ("claude-sonnet-*", "gpt-*-sol", "gpt-5.5"),
}


def usable_pairs(path: str, data_home: Path) -> list[Pair]:
    """Those that are signed in for Bobsled or, if none is, those that only lack that. No key is looked for."""
    with ThreadPoolExecutor() as pool:
        probes = list(pool.map(lambda kind: probe_runner(kind, Runner(kind=kind), path, data_home, False), CLI_RUNNERS))
    pairs: list[Pair] = []
    for probe in [p for p in probes if not p.problem] or [p for p in probes if p.version]:
        pairs.append(Pair(runner=probe.name, model=_model(probe, pairs)))
    return pairs


def _model(probe: Probe, earlier: list[Pair]) -> str:
    taken = {family_of(pair.model, Config()) for pair in earlier[:1]}
    globs = _PREFERRED[probe.kind]
    liked = (model for glob in (*globs, "*") for model in probe.models if fnmatchcase(model, glob))
    return next((model for model in liked if family_of(model, Config()) not in taken), globs[-1])


def routes_for(pairs: list[Pair]) -> dict[str, dict[str, str]]:
    """The second reviews what the first builds."""
    roles = (("default",), ("routine_review", "security_review"))
    return {role: dict(pair) for group, pair in zip(roles, pairs, strict=False) for role in group}
