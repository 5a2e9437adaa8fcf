"""Online gradient descent, plain and restarted."""

from __future__ import annotations

from nsenv.agent.compiled import CompiledAgent
from nsenv.agent.facts import Facts
from nsenv.agent.state import AgentState
from nsenv.jit import Vector, kernel
from nsenv.options import UsageError, choice, optional_positive
from nsenv.problems.domains.geometry import descend
from nsenv_agents.gradient.scaled import ScaledState, curvatures, descent_step, measure
from nsenv_agents.gradient.shrinkage import shrunk
from nsenv_agents.restart import Restart
from nsenv_agents.scales import RULES, doublings


class DescentState(ScaledState):
    step: float
    relative_step: float
    sigma: float
    smoothness: float

    @kernel
    def update(self, gradient: Vector) -> None:
        if self.step:
            step = self.step
        elif not measure(self, gradient):
            return
        elif self.relative_step:
            step = self.relative_step * self.domain.diameter / self.typical_size
        else:
            step = descent_step(self, self.round, self.sigma, self.smoothness)
        descend(self.x, gradient, step, self.domain)


class OGD(CompiledAgent):
    """Online gradient descent from the domain's center: x ← Proj(x − η_k g) in round k.

        η_k = 1/(σk + L − σ)              for a loss known to be σ-strongly convex and L-smooth
        η_k = min(1/(σk), D/(H√k))        for any other, where σ may be 0

    Neither overshoots where σ is small beside the curvature. A delay τ multiplies L − σ and H² by
    1 + τ. With no gradient bound, H = GD/R is learned: G is the root mean square of the gradients
    so far, and the reach R grows while moves end downhill and shrinks when they overshoot.

    Args:
        step: a constant η. `tune` searches it where H is known.
        sigma: replaces the problem's σ, and its L if that is unknown.
        relative_step: a constant η in units of D/G. `tune` searches it where H is not known.
        rule: "paper" gives the steps of Chen, Wang and Wang (2019): 1/(σk) whenever σ > 0, else
            D/(H√k), with no allowance for smoothness or delay.

    >>> import nsenv
    >>> agent = OGD()
    >>> agent.reset(nsenv.Facts(nsenv.Box(0, 100), strong_convexity=1, smoothness=4))
    >>> agent.observe([8.0])
    >>> agent.act()
    array([48.])
    """

    feedbacks = ("gradient",)

    def __init__(
        self,
        step: float | None = None,
        sigma: float | None = None,
        relative_step: float | None = None,
        rule: str = "unit-free",
    ) -> None:
        self.step, self.sigma = optional_positive("step", step), optional_positive("sigma", sigma)
        self.relative_step = optional_positive("relative_step", relative_step)
        self.rule = choice("rule", rule, RULES)
        if step and relative_step:
            raise UsageError("give OGD step= or relative_step=, not both")

    def tuning_grid(self, facts: Facts) -> dict[str, list[float]]:
        if facts.gradient_bound:
            return {"step": doublings(facts.domain.diameter / facts.gradient_bound, 12, 2)}
        return {"relative_step": doublings(1.0, 16, 0)}

    def build(self, facts: Facts) -> AgentState:
        told = facts.amended(delay=0) if self.rule == "paper" else facts
        state = DescentState(told, facts.gradient_bound or 0.0)
        state.step, state.relative_step = self.step or 0.0, self.relative_step or 0.0
        state.sigma, state.smoothness = curvatures(self.sigma, facts, self.rule)
        return state


class _ShrunkOGD(OGD):
    def build(self, facts: Facts) -> AgentState:
        return shrunk(super().build(facts), facts)


class RestartedOGD(Restart):
    """`OGD` under `Restart`: the policy of Chen, Wang and Wang (2019) for gradient feedback.

    `step` and `sigma` are `OGD`'s, `rule` goes to both, and the other options are `Restart`'s.
    With no `step`, the default rule also shrinks its play towards the center where that pays.

    >>> import nsenv
    >>> agent = RestartedOGD(rule="paper")
    >>> agent.reset(nsenv.Facts(nsenv.Box(dim=2), strong_convexity=1, budget=1e-4))
    >>> agent.batch_length
    100
    """

    def __init__(
        self,
        period: int | None = None,
        p: float | None = None,
        scale: float | None = None,
        rule: str = "unit-free",
        step: float | None = None,
        sigma: float | None = None,
    ) -> None:
        inner = OGD if step or rule == "paper" else _ShrunkOGD
        super().__init__(inner(step, sigma, rule=rule), period, p, scale, rule)
