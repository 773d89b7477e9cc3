"""Dummy sign-in files, in the form that each CLI writes."""

import base64
import json
from pathlib import Path

SIGN_IN_MARK = "dummy-sign-in"
"""In every dummy token."""
_FAR, _PAST = 4_102_444_800, 1_000_000_000


def jwt(expires: int = _FAR, signature: str = SIGN_IN_MARK) -> str:
    account = {"chatgpt_plan_type": "plus", "chatgpt_account_id": "account", "chatgpt_user_id": "user"}
    claims = {"exp": expires, "email": "operator@example.com", "https://api.openai.com/auth": account}
    parts = (
        base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in ({"alg": "none"}, claims)
    )
    return ".".join((*parts, signature))


TOKENS = {"claude": f"sk-ant-oat01-{SIGN_IN_MARK}", "codex": jwt(), "copilot": f"gho_{SIGN_IN_MARK}"}
REFRESH_TOKEN = f"{SIGN_IN_MARK}-refresh"


def dummy_sign_in(data_home: Path, name: str, cli: str, expired: bool = False) -> Path:
    """Signs the runner `name` in, and returns the file."""
    expires, user = _PAST if expired else _FAR, {"host": "https://github.com", "login": "operator"}
    access = f"{TOKENS['claude']}-expired" if expired else TOKENS["claude"]
    claude = {"accessToken": access, "refreshToken": REFRESH_TOKEN, "expiresAt": expires * 1000}
    codex = {"id_token": jwt(), "access_token": jwt(expires), "refresh_token": REFRESH_TOKEN, "account_id": "account"}
    file_name, content = {
        "claude": (
            ".credentials.json",
            {"claudeAiOauth": claude | {"scopes": ["user:inference", "user:profile"], "subscriptionType": "max"}},
        ),
        "codex": ("auth.json", {"auth_mode": "chatgpt", "tokens": codex, "last_refresh": "2020-01-01T00:00:00Z"}),
        "copilot": (
            "config.json",
            {
                "authTokens": {"https://github.com:operator": {"token": TOKENS["copilot"]}},
                "loggedInUsers": [user],
                "lastLoggedInUser": user,
            },
        ),
    }[cli]
    file = data_home / "logins" / name / file_name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(content))
    return file
