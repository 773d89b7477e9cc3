"""What is done on GitHub for a change: each deed needs a grant, and none follows one that is in doubt."""

from bobsled.contracts.effects import Capability, Effect, Grant
from bobsled.contracts.github_mutations import Done, Mutation, Push
from bobsled.engine import effects
from bobsled.engine.grants import require_grant
from bobsled.engine.handle import Handle
from bobsled.workflow.outer import Note, outer_of


def granted(handle: Handle, capability: Capability) -> Grant:
    change, store = handle.change, handle.plant.store
    # A target that cannot be read must not pass for a policy that has changed.
    handle.snapshot()
    present = handle.policy_or_bare().binding("", "")
    # What is left to do after landing was allowed by the policy that governed the change.
    governing = [change.candidate.binding] if change.candidate and (change.landed or change.ended) else []
    if change.origin == "config":
        return require_grant(store, change.repository_id, capability, present, *governing, bound=["policy"])
    return require_grant(store, change.repository_id, capability, present, *governing)


def perform(handle: Handle, mutation: Mutation, capability: Capability = "push", *, restore: bool = False) -> Done:
    granted(handle, capability)
    return handle.link.perform(handle.plant.store, handle.id, mutation, restore=restore)


def reconcile_effects(handle: Handle) -> list[Effect]:
    """Look for what was sent and not answered. Returns what stays uncertain."""
    store, uncertain = handle.plant.store, []
    for effect in effects.effects_on(store, handle.id):
        effect = handle.link.reconcile(store, effect)
        uncertain += [effect] * (effect.state == "uncertain")
        if effect.action.kind == "open_pull" and effect.done and outer_of(handle.change).number is None:
            handle.note(Note(number=effect.done.number, url=effect.done.url, open=True, simulated=effect.simulated))
    return uncertain


def settle_effects(handle: Handle) -> None:
    """Nothing more is done to a pull request while an earlier deed's outcome is unknown."""
    for effect in reconcile_effects(handle):
        action = effect.action
        own_branch = isinstance(action, Push) and action.branch == handle.change.branch
        if own_branch or action.kind in ("open_pull", "merge"):
            raise effects.uncertainty(effect)
