"""What a run has used so far, and whether that is past its limits."""

from collections import defaultdict

from bobsled.attempts.totals import Totals
from bobsled.contracts.attempts import AgentRequest, AgentResult, Usage
from bobsled.contracts.models import estimate
from bobsled.runners.adapter import Adapter
from bobsled.runners.traffic import Traffic
from bobsled.runners.usage import summed, usage_of


class Meter:
    """For one turn, on top of any earlier turn of the run. The relay's thread asks it too."""

    def __init__(
        self, request: AgentRequest, adapter: Adapter, traffic: Traffic, before: Totals, earlier: AgentResult | None
    ) -> None:
        self._request = request
        self._adapter = adapter
        self._traffic = traffic
        self._before = before
        self._earlier = earlier
        self._last: tuple[object, AgentResult] = (None, AgentResult())
        self._excess: str | None = None

    def account(self) -> AgentResult:
        """Has the models, usage and cost, and no outcome."""
        reading = self._adapter.reading
        state, last = (self._traffic.revision, reading.usage, reading.cost_usd, len(reading.models)), self._last
        if state != last[0]:
            turn = self._of_turn()
            self._last = last = state, _together(self._earlier, turn) if self._earlier else turn
        return last[1]

    def excess(self) -> str | None:
        """Which limit was passed. Once one was, it stays so."""
        limits, account = self._request.limits, self.account()
        tokens = (account.usage.input_tokens or 0) + (account.usage.output_tokens or 0)
        if limits.tokens is not None and tokens > limits.tokens:
            self._excess = f"used {tokens:,} tokens, past the {limits.tokens:,} that its budget had left"
        elif limits.usd is not None and account.cost_usd is not None and account.cost_usd > limits.usd:
            cost = f"{'an estimated ' * account.cost_estimated}{_dollars(account.cost_usd)}"
            self._excess = f"cost {cost}, past the {_dollars(limits.usd)} that its budget had left"
        return self._excess

    def totals(self) -> Totals:
        """What the session's next turn is to subtract."""
        reading = self._adapter.reading
        usage = self._before.usage if reading.usage == Usage() else reading.usage
        return Totals(usage=usage, cost_usd=reading.cost_usd or self._before.cost_usd)

    def _of_turn(self) -> AgentResult:
        adapter, reading, replies = self._adapter, self._adapter.reading, list(self._traffic.replies)
        # Once the relay has carried a reply, only its reading counts: the agent can write to the runner's output.
        models = self._traffic.models if replies else tuple(reading.models)
        served: defaultdict[str | None, list[Usage]] = defaultdict(list)
        for reply in replies:
            if reply.usage:
                served[reply.model].append(usage_of(reply.usage))
        relayed = bool(served)
        if not relayed:
            own = self._before.usage_since(reading.usage) if adapter.usage_is_cumulative else reading.usage
            served[models[0] if len(models) == 1 else None].append(own)
        cost = self._before.cost_since(reading.cost_usd) if adapter.cost_is_cumulative else reading.cost_usd
        estimated = cost is None or adapter.cost_is_estimate
        if estimated:
            parts = [
                estimate(name, summed(used), self._request.prices) if name else None for name, used in served.items()
            ]
            # A CLI's own figure is the list price of the model that it asked for, so it is the last resort.
            cost = sum(filter(None, parts), 0.0) if None not in parts else None if relayed else cost
        return AgentResult(
            resolved_models=models,
            model_source="unreported" if not models else "relay" if replies else adapter.model_source,
            usage=summed(usage for used in served.values() for usage in used),
            cost_usd=cost,
            cost_estimated=estimated and cost is not None,
        )


def _together(first: AgentResult, second: AgentResult) -> AgentResult:
    # A turn that used tokens at an unknown cost makes the whole unknown. One that used none adds nothing.
    costs = [turn.cost_usd for turn in (first, second) if turn.cost_usd is not None or _used_tokens(turn)]
    cost = sum(filter(None, costs), 0.0) if costs and None not in costs else None
    return AgentResult(
        resolved_models=tuple(dict.fromkeys((*first.resolved_models, *second.resolved_models))),
        model_source=(first if first.resolved_models else second).model_source,
        usage=summed((first.usage, second.usage)),
        cost_usd=cost,
        cost_estimated=cost is not None and (first.cost_estimated or second.cost_estimated),
    )


def _used_tokens(turn: AgentResult) -> bool:
    return bool(turn.usage.input_tokens or turn.usage.output_tokens)


def _dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 else f"${amount:.2g}"
