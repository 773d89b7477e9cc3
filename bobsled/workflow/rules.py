"""Policies' rules, as deterministic functions of a diff."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from bobsled.contracts.attempts import Action
from bobsled.contracts.change import Change
from bobsled.contracts.config import Config
from bobsled.contracts.edits import Edit
from bobsled.contracts.identity import Attempt
from bobsled.contracts.paths import matches
from bobsled.contracts.policies import PolicyFile, Rule
from bobsled.workflow.scope import is_record, owned_paths, trespasses, trespasses_of_task
from bobsled.workflow.tasks import task_named

TEST_FILES = (
    "**/test", "**/tests", "**/__tests__", "**/spec", "**/test_*", "**/*_test.*", "**/*_spec.*", "**/*.test.*",
    "**/*.spec.*", "**/*Test.*", "**/*Tests.*",
)  # fmt: skip
_TEST_NAMES = re.compile(
    rb"""^[ \t]*(?:
        (?:async[ ]+)?def[ ]+(test\w*)                                            # Python, Ruby
      | func[ ]+(?:\(.{1,80}\)[ ]*)?([Tt]est\w+)                                  # Go, Swift
      | (?:it|test)[ (]+["'`](.{1,300}?)["'`][ ]*(?:,|do)                         # JavaScript, RSpec
      | \#\[(?:\w+::)?test\b[^{;]{0,300}?fn[ ]+(\w+)                              # Rust
      | (?:@Test\b|\[(?:Fact|Theory|Test)\b)[^{;]{0,300}?(?:void|fun|Task)[ ]+(\w+)  # JVM, .NET
    )""",
    re.MULTILINE | re.VERBOSE,
)
_SECRETS = {
    "a private key": rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY( BLOCK)?-----",
    "an AWS access key": rb"\b(?:AKIA|ASIA)(?![A-Z0-9]{9}EXAMPLE)[A-Z0-9]{16}\b",
    "a GitHub token": rb"\b(?:gh[pousr]_[A-Za-z0-9]{36}|github_pat_\w{60})",
    "a GitLab token": rb"\bglpat-[\w-]{20}",
    "a model provider's key": rb"\bsk-(?:ant-|proj-|svcacct-)[\w-]{32}|\bsk-[A-Za-z0-9]{48}\b",
    "a Google API key": rb"\bAIza[\w-]{35}",
    "a Slack token": rb"\bxox[abpsr]-[0-9]{8}[\w-]{10}",
    "a Stripe key": rb"\b[sr]k_live_[A-Za-z0-9]{20}",
    "an npm token": rb"\bnpm_[A-Za-z0-9]{36}\b",
}


def violations(policy: PolicyFile, edits: Sequence[Edit]) -> tuple[str, ...] | None:
    """How a diff breaks a policy's rule. None when the diff has no file that the policy applies to."""
    covered = [edit for edit in edits if not policy.paths or matches(edit.path, policy.paths)]
    return tuple(_violations(policy.rule, covered, edits)) if covered and policy.rule else None


def _violations(rule: Rule, edits: Sequence[Edit], whole_diff: Sequence[Edit]) -> Iterator[str]:
    for edit in edits:
        if matches(edit.path, rule.forbidden_paths):
            yield f"{edit.path} may not be changed"
        elif edit.before is not None and matches(edit.path, rule.locked_paths):
            yield f"{edit.path} is locked"
        if rule.no_secrets:
            yield from _secrets_added(edit)
    if rule.max_changed_files is not None and len(edits) > rule.max_changed_files:
        yield f"{len(edits)} files change, and the limit is {rule.max_changed_files}"
    if rule.max_changed_lines is not None and (lines := sum(edit.lines for edit in edits)) > rule.max_changed_lines:
        yield f"{lines} lines change, and the limit is {rule.max_changed_lines}"
    if rule.no_deleted_tests:
        yield from _tests_deleted(edits, whole_diff)


def _secrets_added(edit: Edit) -> Iterator[str]:
    after = edit.after or b""
    for kind, pattern in _SECRETS.items():
        known = Counter(found[0] for found in re.finditer(pattern, edit.before or b""))
        for found in re.finditer(pattern, after):
            known[found[0]] -= 1
            if known[found[0]] < 0:
                yield f"{edit.path}:{after.count(b'\n', 0, found.start()) + 1} has what looks like {kind}"


def _test_names(data: bytes | None) -> list[bytes]:
    return [b"".join(groups) for groups in _TEST_NAMES.findall(data or b"")]


def _tests_deleted(edits: Sequence[Edit], whole_diff: Sequence[Edit]) -> Iterator[str]:
    """A test that moves to another test file is not deleted."""
    homes = [edit for edit in whole_diff if matches(edit.path, TEST_FILES) or _test_names(edit.before)]
    remaining = Counter(name for edit in homes for name in _test_names(edit.after))
    arrived = {edit.after for edit in homes}
    for edit in edits:
        names = _test_names(edit.before)
        if edit.after is None and not names and matches(edit.path, TEST_FILES) and edit.before not in arrived:
            yield f"{edit.path}, a test file, is deleted"
        for name in names:
            remaining[name] -= 1
            if remaining[name] < 0:
                yield f"the test {name.decode(errors='replace')} is gone from {edit.path}"


def objection_to(
    action: Action,
    change: Change,
    attempt: Attempt,
    config: Config,
    policies: Mapping[str, PolicyFile],
    existing: frozenset[str],
) -> str | None:
    """Why a broker call may not run. `existing` are those of its paths that the target has."""
    if action.tool not in ("write", "patch"):
        return None
    if records := list(filter(is_record, action.paths)):
        return f"{records[0]} is one of Bobsled's records, which no agent may write."
    # Deleting a file that the target lacks only takes it out of the diff.
    paths = [path for path in action.paths if path in existing or path not in action.deletes]
    outside = trespasses(paths, owned_paths(change), config)
    if task := task_named(change.tasks, attempt.task_id):
        outside = outside or trespasses_of_task(action.paths, set(paths) - set(attempt.conflicts), change, task, config)
    if outside:
        return f"{next(iter(outside.values()))}. If you need it, list it in `needs_paths`."
    for name, policy in policies.items():
        for path in paths:
            if (rule := policy.rule) and (not policy.paths or matches(path, policy.paths)):
                barred = (*rule.forbidden_paths, *(rule.locked_paths if path in existing else ()))
                if matches(path, barred):
                    return f"The policy {name} does not let {path} be changed."
    return None
