"""The engine's hold on one change: its lock, its view of the repository, and its way to the workflow."""

import os
import threading
import uuid
from dataclasses import replace

from bobsled.contracts.change import Change
from bobsled.contracts.evidence import Binding
from bobsled.contracts.identity import Person
from bobsled.contracts.releases import Release
from bobsled.contracts.repository import Repository
from bobsled.engine.github.link import Link, link_to
from bobsled.engine.leases import Lease
from bobsled.engine.notices import notify, occasion
from bobsled.engine.plant import Plant
from bobsled.engine.store import now
from bobsled.engine.variables import Variables, lost_secret
from bobsled.errors import BobsledError, Refusal
from bobsled.git.user_repository import Branch
from bobsled.project.config_file import UnsetVariable
from bobsled.project.policy import Policy, bare_policy, load_policy
from bobsled.project.snapshot import Snapshot
from bobsled.workflow.decision import Command, decide
from bobsled.workflow.guards import Facts


def facts_for(
    plant: Plant, policy: Policy, person: Person | None, digest: str | None, binding: Binding | None
) -> Facts:
    head = plant.store.ledger.head
    return Facts(uuid.uuid4().hex, now(), head, policy.public_config, person, policy.files, digest, binding)


class Handle:
    """Callers hold `lock` while they use it, and never while an agent or a check runs."""

    def __init__(self, plant: Plant, change_id: str) -> None:
        self.plant = plant
        self.id = change_id
        self.lock = threading.RLock()
        self.project = plant.project(self.repository)
        self.mirror = self.project.mirror
        self.variables = Variables(plant.variables / f"{change_id}.json")
        self.leases: list[Lease] = []
        self._branches: dict[str, Branch] | None = None
        self._policy: Policy | None = None
        self._notify: tuple[str, ...] | None = None
        self.followed: tuple[float, object] = (0, None)
        """When GitHub was last looked at, and the change's revision then."""
        self._announced = occasion(self.change)

    @property
    def change(self) -> Change:
        return self.plant.store.change(self.id)

    @property
    def repository(self) -> Repository:
        return self.plant.store.repositories[self.change.repository_id]

    @property
    def link(self) -> Link:
        if (trust := self.repository.trust) is None:
            raise Refusal("untrusted", f"{self.repository.path} is not trusted. Run `bobsled repo trust` there.")
        return link_to(self.project, trust.github, self.variables.values)

    def look_again(self) -> None:
        """Forget what was seen of the repository; the next use reads it anew."""
        self._branches = self._policy = None

    @property
    def branches(self) -> dict[str, Branch]:
        if self._branches is None:
            change = self.change
            if change.lands_on == "github":
                self._branches = self.project.user.branches(change.branch) | {
                    change.target: self.link.target(change.target)
                }
            else:
                self._branches = self.project.user.branches(change.target, change.branch)
        return self._branches

    @property
    def target(self) -> Branch:
        target = self.branches.get(self.change.target) or self.project.user.branch(self.change.target)
        self.mirror.fetch(target.commit)
        return target

    def snapshot(self) -> Snapshot:
        return self.project.snapshot(self.target.commit)

    @property
    def policy(self) -> Policy:
        """The target's policy, if it loads and is trusted. A config change does without it."""
        if self._policy is None:
            if self.change.origin == "config":
                self._policy = bare_policy(self.snapshot(), self.repository)
            else:
                policy = self.load(self.snapshot())
                policy.require_trusted(self.repository)
                self.keep_variables(policy)
                self._policy = policy
        return self._policy

    def keep_variables(self, trusted: Policy) -> None:
        if self.change.origin != "config" and not self.change.ended:
            self._notify = trusted.config.notify
            self.variables.keep(trusted.snapshot.config_file.variable_names(), trusted.config.secret_names())

    def announce(self) -> None:
        """Run the last trusted `notify` command, once for each gate and block."""
        if (latest := occasion(self.change)) and latest != self._announced:
            self._announced = latest
            self.policy_or_bare()
            if self._notify:
                notify(self._notify, self.change, self.variables.values.get("PATH", os.defpath))

    def policy_or_bare(self) -> Policy:
        try:
            return self.policy
        except BobsledError:
            return self.no_policy

    @property
    def no_policy(self) -> Policy:
        """The defaults and the last trusted roles, for which nothing of the repository is read."""
        return bare_policy(Snapshot({}, "target"), self.repository)

    def redact(self, text: str) -> str:
        return self.plant.redactor(self.policy_or_bare()).text(text)

    def load(self, snapshot: Snapshot) -> Policy:
        try:
            return load_policy(snapshot, self.variables.values)
        except UnsetVariable as unset:
            if unset.name in self.variables.lost_secrets:
                raise lost_secret(unset.name) from None
            raise

    @property
    def is_busy(self) -> bool:
        return any(not lease.expired for lease in self.leases)

    def require_secrets(self) -> None:
        if lost := self.variables.lost_secrets:
            raise lost_secret(lost[0])

    def binding(self) -> Binding | None:
        """What the current candidate's evidence would be bound to if it were made now."""
        change = self.change
        if (candidate := change.current_candidate) is None:
            return None
        moved = self.mirror.difference(candidate.head or candidate.commit, change.head).content
        content = self.mirror.content(change.head).tree if moved else candidate.binding.content
        return self.policy.binding(content, self.target.commit)

    def submit(
        self,
        command: Command,
        *,
        person: Person | None = None,
        digest: str | None = None,
        policy: Policy | None = None,
        binding: Binding | None = None,
        release: Release | None = None,
    ) -> Change:
        """Put a command to the workflow and store what it decides. With `policy`, the repository is not read."""
        if policy is None:
            policy, binding = self.policy, binding or self.binding()
        facts = replace(facts_for(self.plant, policy, person, digest, binding), release=release)
        self.plant.store.append(decide(self.change, command, facts))
        for lease in self.leases:
            if not lease.wanted(self.change):
                lease.cancel.set()
        return self.change

    def note(self, command: Command, person: Person | None = None) -> Change:
        """Submit a command that depends on no setting, so that it works whatever state the repository is in."""
        return self.submit(command, person=person, policy=self.no_policy)
