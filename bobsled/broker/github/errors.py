"""The ways in which a request to GitHub fails. After any but `NoAnswer`, nothing was done."""

from datetime import datetime

from bobsled.errors import Refusal


class GitHubError(Refusal):
    def __init__(self, message: str, code: str = "github") -> None:
        super().__init__(code, message)


class Rejected(GitHubError):
    """GitHub answered with a 4xx status, or a redirect. `said` is its own message."""

    def __init__(self, message: str, status: int, said: str) -> None:
        super().__init__(message, "login" if status == 401 else "github")
        self.status = status
        self.said = said


class RateLimited(GitHubError):
    def __init__(self, retry_at: datetime) -> None:
        super().__init__(f"GitHub's rate limit is reached. Try again at {retry_at:%H:%M:%S} UTC.", "rate_limited")
        self.retry_at = retry_at


class Unreachable(GitHubError):
    """GitHub could not be asked, or left a question unanswered. Asking again is safe."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "unreachable")


class NoAnswer(GitHubError):
    """A mutation was sent, and may or may not have been done."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "no_answer")
