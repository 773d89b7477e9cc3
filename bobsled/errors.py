"""The errors that reach a person. Each message names the cause and the remedy."""


class BobsledError(Exception):
    """Something failed. `code` is stable for scripts; `exit_status` is what the CLI exits with."""

    exit_status = 1

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


class InvalidInput(BobsledError):
    """A file, argument or variable is wrong."""

    exit_status = 2


class Refusal(BobsledError):
    """A guard said no, or something that the work needs is unavailable."""

    exit_status = 3
