"""Which files a profile owns, and what an upgrade may do to them. The config is never one of them."""

from typing import Annotated, Literal

from pydantic import AfterValidator

from bobsled import __version__
from bobsled.contracts.base import digest_bytes
from bobsled.contracts.names import POLICY_DIR
from bobsled.contracts.settings import Setting
from bobsled.onboarding import PROFILES, audit_workflow
from bobsled.onboarding.ignores import NOT_FOR_PRETTIER
from bobsled.onboarding.profile import shipped
from bobsled.onboarding.working_copy import WorkingCopy
from bobsled.project.snapshot import POLICIES
from bobsled.project.yaml_text import YamlText

MANIFEST = f"{POLICY_DIR}/manifest.yaml"
ATTRIBUTES = f"{POLICY_DIR}/.gitattributes"
_OWNABLE = (ATTRIBUTES, audit_workflow.PATH, *(f"{POLICIES}/{profile}.md" for profile in PROFILES))
_HEADER = f"{NOT_FOR_PRETTIER}# The files that `bobsled init --upgrade` may replace, unless you edit them.\n"

State = Literal["created", "current", "updated", "removed", "outdated", "edited", "deleted", "yours"]


def _one_of(known: tuple[str, ...]) -> AfterValidator:
    def checked(value: str) -> str:
        if value not in known:
            raise ValueError(f"expected one of {', '.join(known)}")
        return value

    return AfterValidator(checked)


class Manifest(Setting):
    profile: Annotated[str, _one_of(PROFILES)] = "custom"
    version: str = __version__
    files: dict[Annotated[str, _one_of(_OWNABLE)], str] = {}
    """The digest of each file as it was written. A manifest cannot claim any other file."""


def read_manifest(copy: WorkingCopy) -> Manifest:
    yaml = YamlText(MANIFEST, copy.text(MANIFEST))
    return yaml.validate(Manifest, yaml.data or {})


def _digest(text: str) -> str:
    # Git may check a file out with other line ends, which is no edit.
    return digest_bytes(text.replace("\r\n", "\n").encode())


def _wanted(profile: str, *, audited: bool) -> dict[str, str]:
    files = {ATTRIBUTES: "changes/** linguist-generated\n"}
    files |= {f"{POLICIES}/{profile}.md": advice} if (advice := shipped(profile, "advice.md")) else {}
    return files | ({audit_workflow.PATH: NOT_FOR_PRETTIER + audit_workflow.TEXT} if audited else {})


def draft_owned(copy: WorkingCopy, profile: str, *, upgrade: bool = False, audit: bool = False) -> dict[str, State]:
    """Draft the profile's files and the manifest. Without `upgrade`, only files that are absent."""
    old = read_manifest(copy)
    wanted = _wanted(profile, audited=audit or audit_workflow.PATH in old.files)
    owned, states = dict(old.files), {}
    for path in dict.fromkeys((*wanted, *old.files)):
        # Asking for the workflow again brings it back.
        recorded = None if audit and path == audit_workflow.PATH and not copy.exists(path) else old.files.get(path)
        state = states[path] = _state(copy, path, recorded, wanted.get(path), upgrade)
        if state in ("created", "updated"):
            copy.put(path, wanted[path])
        elif state == "removed":
            copy.delete(path)
        if state in ("created", "updated", "current"):
            owned[path] = _digest(wanted[path])
        elif path not in wanted and upgrade:
            del owned[path]
    new = Manifest(profile=profile, version=__version__ if upgrade else old.version, files=owned)
    states[MANIFEST] = "created" if not copy.exists(MANIFEST) else "updated" if new != old else "current"
    if states[MANIFEST] != "current":
        lines = (
            f"profile: {new.profile}",
            f"version: {new.version}",
            "files:",
            *(f"  {p}: {d}" for p, d in owned.items()),
        )
        copy.put(MANIFEST, _HEADER + "\n".join((*lines, "")))
    return states


def _state(copy: WorkingCopy, path: str, recorded: str | None, wanted: str | None, upgrade: bool) -> State:
    if not copy.exists(path):
        return "deleted" if recorded else "created"
    if recorded is None or (copy.root / path).is_symlink():
        return "yours"
    present = _digest(copy.text(path))
    if wanted is not None and present == _digest(wanted):
        return "current"
    if present != recorded:
        return "edited"
    return "outdated" if not upgrade else "removed" if wanted is None else "updated"
