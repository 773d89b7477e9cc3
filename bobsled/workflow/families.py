"""What family a model belongs to."""

from fnmatch import fnmatchcase

from bobsled.contracts.config import Config, Runner
from bobsled.contracts.identity import Author
from bobsled.contracts.models import bare_names

FAMILIES: dict[str, tuple[str, ...]] = {
    "claude": ("claude*", "sonnet*", "opus*", "haiku*", "fable*"),
    "gpt": ("gpt*", "chatgpt*", "codex*", "o[1-9]", "o[1-9]-*"),
    "gemini": ("gemini*", "gemma*"),
    "grok": ("grok*",),
    "llama": ("llama*", "meta-llama*", "codellama*"),
    "mistral": ("mistral*", "mixtral*", "codestral*", "devstral*"),
    "deepseek": ("deepseek*",),
    "qwen": ("qwen*",),
    "kimi": ("kimi*",),
    "glm": ("glm*",),
    "nova": ("nova-*",),
}
PROVIDERS = {
    "claude": "anthropic",
    "gpt": "openai",
    "gemini": "google",
    "grok": "xai",
    "llama": "meta",
    "mistral": "mistral",
    "deepseek": "deepseek",
    "qwen": "alibaba",
    "kimi": "moonshot",
    "glm": "zhipu",
    "nova": "amazon",
}
_VENDOR_FAMILY = {"claude": "claude", "codex": "gpt"}


def family_of(model: str, config: Config) -> str | None:
    """The family of a model's name, read past prefixes such as `openai/` and `us.anthropic.`."""
    tails = bare_names(model)
    for table in (config.families, FAMILIES):
        found = {f.lower() for f, globs in table.items() for g in globs for t in tails if fnmatchcase(t, g.lower())}
        if found:
            return found.pop() if len(found) == 1 else None
    return None


def families_of(models: tuple[str, ...], endpoint_family: str | None, config: Config) -> tuple[str, ...] | None:
    """The families of all the models, or None if one of them is unknown."""
    found = [family_of(model, config) or endpoint_family for model in models] or [endpoint_family]
    return None if None in found else tuple(dict.fromkeys(family for family in found if family))


def endpoint_family(runner: Runner) -> str | None:
    return None if runner.base_url else _VENDOR_FAMILY.get(runner.kind)


def harness_of(name: str, runner: Runner | None) -> str:
    return runner.kind if runner and runner.kind != "command" else name


def declared_author(runner: str, model: str, config: Config) -> Author:
    """An agent that Bobsled did not see run."""
    harness, families = harness_of(runner.lower(), config.runner(runner)), families_of((model,), None, config)
    return Author(kind="agent", runner=runner, harness=harness, models=(model,), families=families)
