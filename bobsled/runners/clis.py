"""What differs between the three CLIs outside a run: where each comes from, and how it signs in."""

from dataclasses import dataclass

from bobsled.contracts.names import RunnerKind

NO_UPDATES = {"DISABLE_AUTOUPDATER": "1", "COPILOT_AUTO_UPDATE": "false"}


@dataclass(frozen=True)
class Cli:
    package: str
    tested_version: str
    sign_in: tuple[str, ...]
    sign_in_variable: str
    """Names the folder that it keeps its sign-in in."""
    sign_in_file: str
    sign_in_settings: tuple[tuple[str, str], ...]
    """Files that make it keep the sign-in there, and not in the system's keychain beside the user's own."""
    hosts: tuple[str, ...]
    """Its vendor's, for models and for renewing a sign-in."""


CLIS: dict[RunnerKind, Cli] = {
    "claude": Cli(
        package="@anthropic-ai/claude-code",
        tested_version="2.1.358",
        sign_in=("auth", "login"),
        sign_in_variable="CLAUDE_SECURESTORAGE_CONFIG_DIR",
        sign_in_file=".credentials.json",
        sign_in_settings=(),
        hosts=("api.anthropic.com", "platform.claude.com"),
    ),
    "codex": Cli(
        package="@openai/codex",
        tested_version="0.177.4",
        sign_in=("login",),
        sign_in_variable="CODEX_HOME",
        sign_in_file="auth.json",
        sign_in_settings=(("config.toml", 'cli_auth_credentials_store = "file"\n'),),
        hosts=("chatgpt.com", "*.chatgpt.com", "auth.openai.com", "api.openai.com"),
    ),
    "copilot": Cli(
        package="@github/copilot",
        tested_version="1.0.102",
        sign_in=("login",),
        sign_in_variable="COPILOT_HOME",
        sign_in_file="config.json",
        sign_in_settings=(("settings.json", '{"storeTokenPlaintext": true}\n'),),
        hosts=(
            "api.github.com",
            *(f"api{plan}.githubcopilot.com" for plan in ("", ".individual", ".business", ".enterprise")),
        ),
    ),
}
