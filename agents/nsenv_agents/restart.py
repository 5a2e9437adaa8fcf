"""The restarting meta-policy, and the rule that turns a variation budget into its period."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from nsenv.agent.compiled import CompiledAgent, plays_as
from nsenv.agent.facts import Facts
from nsenv.agent.implied import ImpliedState, as_understood
from nsenv.agent.protocol import Agent, agent_seed, checked_feedback, usable_feedbacks
from nsenv.agent.state import AgentState
from nsenv.jit import Struct, Vector, inline, kernel
from nsenv.jit.hints import expect_short_loops
from nsenv.options import Array, UsageError, choice, exponent, optional_positive, whole
from nsenv_agents.scales import RULES, VALUE_SHARE, periods, tamed

_UNIT_FREE_SCALE = 8.0
_ENDLESS = 2**52


def period_exponent(facts: Facts, p: float, strongly_convex: bool) -> float:
    """Return e in Δ ∝ V^(−e) for the problem's class (Chen, Wang and Wang, 2019)."""
    locality = facts.dim / p
    if facts.feedback != "value":
        return 2 / (4 + locality) if strongly_convex else 2 / (3 + locality)
    if not strongly_convex:
        raise UsageError(
            "no restart rule is known for merely convex losses under value feedback; give period="
        )
    return 4 / (6 + locality)


class Batches(Struct):
    """Says when a batch ends. Lengths count steps."""

    length: int
    longer: int  # this many batches, the first ones, have one more round
    queries: int
    delay: int
    # Where H is unknown, a batch lasts factor · (the longest feedback so far)^power rounds.
    factor: float
    power: float
    longest_square: float
    batch: int
    step: int  # within the batch

    @kernel
    def end_step(self, feedback: Vector) -> bool:
        return _end_step(self, feedback)


@kernel
def _lengthen(batches: Batches, feedback: Vector) -> None:
    square = 0.0
    for i in range(feedback.size):
        square += tamed(feedback[i]) ** 2
    if square > batches.longest_square:
        rounds = min(batches.factor * square ** (batches.power / 2), _ENDLESS)
        rounds = max(round(rounds), 1) + math.ceil(batches.delay / batches.queries)
        batches.longest_square, batches.length = square, rounds * batches.queries


@inline
def _end_step(batches: Batches, feedback: Vector) -> bool:
    """Count a step, and say whether it was the last of its batch."""
    if batches.factor:
        _lengthen(batches, feedback)
    batches.step += 1
    if batches.step < batches.length + (batches.queries if batches.batch < batches.longer else 0):
        return False
    batches.batch, batches.step = batches.batch + 1, 0
    return True


class _State(AgentState):
    inner: AgentState
    batches: Batches
    from_last_point: bool
    zeros: Vector

    @kernel
    def preview(self, context: Vector) -> None:
        self.inner.preview(context)

    @kernel
    def update(self, feedback: Vector) -> None:
        expect_short_loops()
        self.inner.update(self.zeros if self.batches.step < self.batches.delay else feedback)
        if _end_step(self.batches, feedback):
            if self.from_last_point:
                self.inner.start_here()
            else:
                self.inner.start()


class Restart:
    """Run `agent` afresh in each of ⌈T/Δ⌉ batches whose lengths differ by at most one round.

    Without a `period`, Δ follows from the variation V = Var_{p,1}, which makes the agent informed:

        rule="unit-free"   Δ = 8 · (V/(HD))^(−e)
        rule="paper"       Δ = V^(−e), as in Chen, Wang and Wang (2019)

    e is 2p/(4p + d) for a strongly convex loss, 2p/(3p + d) for a convex one, and 4p/(6p + d) for
    a strongly convex one under value feedback. After `reset`, `batch_length` holds Δ. With no
    gradient bound, H is the longest gradient so far, or HD is 8 times the largest value, so batches
    grow as it does, and `batch_length` is only a limit.

    Each batch begins at the last point, if the agent has a method or a kernel `start_here`, as the
    baselines do. Any other is `reset` with a new seed. Feedback that a delay carries over from the
    batch before is replaced by zeros, and the unit-free Δ is longer by the delay.

    Args:
        agent: any agent. Its horizon is Δ.
        period: Δ, in rounds. `tune` searches it.
        p: the norm of the variation. By default it is that of the env's budget, or ∞.
        scale: replaces the rule's factor, 8 or 1.
        rule: "paper" also begins each batch where the first began.

    >>> import nsenv
    >>> agent = Restart(nsenv.make_agent("ogd", sigma=1), period=2)
    >>> agent.reset(nsenv.Facts(nsenv.Box(0, 100)))
    >>> for _ in range(3):
    ...     agent.observe([4.0])
    ...     print(agent.act())
    [46.]
    [44.]
    [40.]
    """

    def __init__(
        self,
        agent: Any,
        period: int | None = None,
        p: float | None = None,
        scale: float | None = None,
        rule: str = "unit-free",
    ) -> None:
        if not isinstance(agent, Agent) or isinstance(agent, type):
            raise UsageError(f"Restart needs an object with reset, act and observe, not {agent!r}")
        self.agent: Any = agent
        self.period = None if period is None else whole("period", period)
        self.p = None if p is None else exponent("p", p)
        self.scale, self.rule = optional_positive("scale", scale), choice("rule", rule, RULES)

    @property
    def feedbacks(self) -> tuple[str, ...]:
        return usable_feedbacks(self.agent)

    def tuning_grid(self, facts: Facts) -> dict[str, Any]:
        return {"period": periods(facts)}

    def is_strongly_convex(self, facts: Facts) -> bool:
        """Say which exponent applies. An inner agent's `sigma` overrides the facts."""
        return bool(getattr(self.agent, "sigma", None) or facts.strong_convexity)

    def _law(self, facts: Facts) -> tuple[float, float]:
        """Return c and e in Δ = c · (HD)^e, or in the paper's Δ = c."""
        p = facts.declared_p if self.p is None else self.p
        power = period_exponent(facts, p, self.is_strongly_convex(facts))
        scale = self.scale or (1.0 if self.rule == "paper" else _UNIT_FREE_SCALE)
        variation = facts.variation(p)
        return scale * variation**-power if variation else math.inf, power

    def _learns_period(self, facts: Facts) -> bool:
        return self.period is None and self.rule != "paper" and not facts.gradient_bound

    def choose_period(self, facts: Facts) -> int:
        """Return Δ, or the most that it can be where it must be learned."""
        longest = math.ceil((facts.horizon or _ENDLESS) / facts.queries)
        if self.period is not None or self._learns_period(facts):
            return min(self.period or longest, longest)
        period, power = self._law(facts)
        if self.rule != "paper":
            period *= ((facts.gradient_bound or 0.0) * facts.domain.diameter) ** power
            period = max(period, 1) + math.ceil(facts.delay / facts.queries)
        return max(round(min(period, longest)), 1)

    def reset(self, facts: Facts, seed: int | None = 0) -> None:
        facts, self._implication = as_understood(self, facts)
        self.batch_length = rounds = self.choose_period(facts)
        self._batches = batches = Batches(queries=facts.queries, delay=facts.delay)
        if facts.horizon is not None:
            total = math.ceil(facts.horizon / facts.queries)
            rounds, batches.longer = divmod(total, math.ceil(total / rounds))
        batches.length, horizon = rounds * facts.queries, self.batch_length * facts.queries
        if self._learns_period(facts):
            if facts.feedback == "full":
                raise UsageError("θ does not show the problem's gradient_bound; give period=")
            factor, batches.power = self._law(facts)
            unit = 1 / VALUE_SHARE if facts.feedback == "value" else facts.domain.diameter
            batches.factor = factor * unit**batches.power
        self._seed = agent_seed(seed)
        self._batch_facts = facts.amended(horizon=horizon if horizon < _ENDLESS else None)
        self.agent.reset(self._batch_facts, self._seed)
        if isinstance(self.agent, CompiledAgent):  # it restarts itself and asks nothing more
            self._batch_facts = self._batch_facts.without_oracle()

    def preview(self, context: Array) -> None:
        if hasattr(self.agent, "preview"):
            self.agent.preview(context)

    def act(self) -> Any:
        self._played = self.agent.act()
        return self._played

    def observe(self, observation: Array) -> None:
        if "_batches" not in vars(self):
            raise UsageError(f"call {type(self).__name__}.reset(facts, seed) first")
        if self._implication is not None:
            observation = self._implication.translate(self._played, observation)
        feedback, batches = checked_feedback(observation, self._batch_facts), self._batches
        self.agent.observe(0 * feedback if batches.step < batches.delay else feedback)
        if not batches.end_step(feedback):
            return
        playing = (isinstance(self.agent, CompiledAgent) and self.agent.compiled()) or self.agent
        if self.rule != "paper" and hasattr(playing, "start_here"):
            playing.start_here()
        elif isinstance(self.agent, CompiledAgent):
            self.agent.restart()
        else:
            seed = np.random.SeedSequence([self._seed, batches.batch]).generate_state(1)
            self.agent.reset(self._batch_facts, int(seed[0]))

    def compiled(self) -> AgentState | None:
        if not (plays_as(self, Restart) and isinstance(self.agent, CompiledAgent)):
            return None
        if (inner := self.agent.compiled()) is None:
            return None
        state = _State.around(inner, batches=self._batches, from_last_point=self.rule != "paper")
        state.zeros = np.zeros(self._batch_facts.feedback_size)
        if self._implication is None:
            return state
        return ImpliedState.around(state, implication=self._implication)
