"""Changes that do not go straight through. Each person here decides by what they see, so a restart confuses none."""

from typing import ClassVar

from tests.support.ordeal import Ordeal
from tests.support.world import verdict


def _builds(tell, word, when=""):
    return {"when": when, "sh": f"echo {word} > src/$1.txt; {tell} build-$1"}


def _triggers(change):
    return [step["trigger"] for step in change["transitions"]]


class Reworked(Ordeal):
    """Sent back by a failed check, by a finding, and from the pr gate to the plan by a person.

    The builder makes each step only if it is shown the reason, so feedback that a kill loses fails the story.
    """

    succeeds: ClassVar = {"implementation_plan": 2, "build-greet": 4, "routine_review": 3}

    def rules(self, tell):
        rules = super().rules(tell)
        review = rules["routine_review"]
        objection = review | verdict("changes_requested", ("important", "Be warmer.")) | {"when": "\n+cold\n"}
        steps = (("broken", ""), ("cold", "address (check)"), ("warm", "Be warmer."), ("hello", "A plain hello."))
        return rules | {"build": [_builds(tell, *step) for step in steps], "routine_review": [review, objection]}

    def decide(self, change):
        if change["gate"]["name"] == "pr" and "rework" not in _triggers(change):
            self.work("rework", id=self.id, digest=change["gate"]["digest"], comment="A plain hello.", to="plan")
        else:
            super().decide(change)

    def check_calls(self, change):
        super().check_calls(change)
        back = ["checks_failed", "findings", "rework"]
        assert [trigger for trigger in _triggers(change) if trigger in back] == back


class Conflicted(Ordeal):
    """The target gains a conflicting commit while the change waits at the pr gate."""

    succeeds: ClassVar = {"build-greet": 2, "routine_review": 2}

    def rules(self, tell):
        # It resolves only what it is told to. One that follows a builder who had done so finds nothing to do.
        idles = {"when": "address (conflict)", "sh": f"{tell} build-$1"}
        resolves = _builds(tell, "hello", "Files that conflict with the target")
        return super().rules(tell) | {"build": [_builds(tell, "mine"), idles, resolves]}

    def decide(self, change):
        if change["gate"]["name"] != "pr" or "conflict" in _triggers(change):
            super().decide(change)
            return
        if not self.by_hand:
            self.by_hand.append(self.world.commit({"src/greet.txt": "theirs\n"}))
        self.work("show", id=self.id)

    def check_calls(self, change):
        super().check_calls(change)
        assert _triggers(change).count("conflict") == 1


class RolledBack(Ordeal):
    """Deployed, and then taken back by the runbook's own rollback."""

    def runbooks(self):
        return {"ship": self.runbook("deploy", rollback="back"), "back": self.runbook("rollback")}

    def afterwards(self):
        while not self.persist(self._roll_back):
            pass
        assert self.witness.verbs().count("rollback") == 1

    def _roll_back(self):
        """Returns whether it is done. Only what is known not to have happened is asked for again."""
        deploys = self.client.call("deploys", repo=self.repo)
        last = deploys["runs"][-1]
        if last["purpose"] == "release" or last["state"] == "absent":
            assert "rollback" not in self.witness.verbs()
            self.work("rollback", repo=self.repo, digest=self.work("rollback_terms", repo=self.repo)["digest"])
        elif last["state"] == "completed":
            assert [(target["commit"], target["in_doubt"]) for target in deploys["targets"]] == [(None, False)]
            return True
        else:
            assert (last["state"], deploys["targets"][0]["in_doubt"]) == ("uncertain", True)
            self._settle(last)
        return False

    def _settle(self, effect):
        if self.status:
            self.work("effects_reconcile", repo=self.repo)
        else:
            state = "completed" if "rollback" in self.witness.verbs() else "absent"
            self.client.call("effects_resolve", repo=self.repo, id=effect["id"], state=state, reason="I looked.")
