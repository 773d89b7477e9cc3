"""The policy that points specs and plans to the project's design document."""

import re

from bobsled.contracts.paths import relative_path
from bobsled.onboarding.stacks.folder import Folder
from bobsled.onboarding.working_copy import WorkingCopy
from bobsled.project.snapshot import POLICIES

DESIGN_POLICY = f"{POLICIES}/design.md"
_DESIGN = "---\nroles: [design_spec, implementation_plan]\n---\n\nRead the design document first: `{}`\n"
_NAMED_DESIGN = re.compile(r"^Read the design document first: `(.+)`\r?$", re.MULTILINE)


def design_document(copy: WorkingCopy) -> str | None:
    return found[1] if (found := _NAMED_DESIGN.search(copy.text(DESIGN_POLICY))) else None


def name_design_document(copy: WorkingCopy, named: str | None) -> None:
    """Drafts the policy or, for None, its removal. Raises ValueError, with what to do instead."""
    old = design_document(copy)
    is_ours = old and copy.text(DESIGN_POLICY).replace("\r\n", "\n") == _DESIGN.format(old)
    if named is None and not old:
        return
    if copy.text(DESIGN_POLICY) and not is_ours:
        raise ValueError(f"{DESIGN_POLICY} has text of yours. Name the document there.")
    if named is None:
        copy.delete(DESIGN_POLICY)
        return
    path = relative_path(named.removeprefix(f"{copy.root}/"))
    if not path.isprintable() or not Folder.of(copy.root).text(path).strip():
        raise ValueError(f"{path} is missing, empty or not in git. Give a path from the repository's root, or `none`.")
    copy.put(DESIGN_POLICY, _DESIGN.format(path))
