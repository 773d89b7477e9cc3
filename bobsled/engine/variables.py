"""The variables that a change was given. Plain ones outlive a restart; secrets exist only in memory."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import ValidationError

from bobsled.contracts.base import Record
from bobsled.errors import BobsledError, Refusal


class VariablesNeeded(BobsledError):
    """Asks the client to repeat its request with these variables, and so it never sends any others."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = sorted(names)
        super().__init__("variables_needed", f"Send the request again with: {', '.join(self.names)}.")


Offered = Mapping[str, str | None]
"""What a client sent. None says that the variable is unset there."""


def ask_for(names: Iterable[str], offered: Offered) -> dict[str, str]:
    wanted = {"PATH", *names}
    if unsent := wanted - offered.keys():
        raise VariablesNeeded(unsent)
    return {name: value for name in wanted if (value := offered[name]) is not None}


class _Kept(Record):
    plain: dict[str, str] = {}
    secret_names: tuple[str, ...] = ()


class Variables:
    def __init__(self, path: Path) -> None:
        self._path, self._partial = path, path.with_suffix(".partial")
        try:
            self._kept = _Kept.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValidationError):
            # A loss of power may leave it empty. The next command supplies the variables again.
            self._kept = _Kept()
        self.values = dict(self._kept.plain)

    @property
    def secrets(self) -> dict[str, str]:
        return {name: self.values[name] for name in self._kept.secret_names if name in self.values}

    @property
    def lost_secrets(self) -> list[str]:
        return [name for name in self._kept.secret_names if name not in self.values]

    def keep(self, named: frozenset[str], secret: frozenset[str]) -> None:
        """Write down the plain values that a trusted config names. What was once a secret stays one."""
        secret_names = secret.intersection(self.values).union(self._kept.secret_names)
        plain = {name: self.values[name] for name in (named | {"PATH"}).intersection(self.values) - secret_names}
        self._write(_Kept(plain=plain, secret_names=tuple(sorted(secret_names))))

    def give_up_on_lost_secrets(self) -> None:
        self._write(self._kept.but(secret_names=tuple(n for n in self._kept.secret_names if n in self.values)))

    def _write(self, kept: _Kept) -> None:
        if kept != self._kept:
            self._partial.write_text(kept.model_dump_json(), encoding="utf-8")
            self._partial.replace(self._path)
            self._kept = kept

    def discard(self) -> None:
        for file in (self._partial, self._path):
            file.unlink(missing_ok=True)


def changes_with_variables(folder: Path, change_ids: Iterable[str]) -> list[str]:
    """At start-up only. It discards what a crash inside `new` left of a change that was never made."""
    files = (file for pattern in ("*.json", "*.partial") for file in folder.glob(pattern))
    # The monitor and the poller keep theirs here too, as KIND.REPOSITORY. No change's id has a dot.
    names = {file.stem for file in files if "." not in file.stem}
    strays = names.difference(change_ids)
    for name in strays:
        Variables(folder / f"{name}.json").discard()
    return sorted(names - strays)


def lost_secret(name: str) -> Refusal:
    return Refusal("login", f"The control plane restarted, and it keeps secrets only in memory. Export {name}.")
