"""The tracker, which is told neither the budget nor the drift."""

from __future__ import annotations

from nsenv.agent.compiled import CompiledAgent
from nsenv.agent.facts import Facts
from nsenv.agent.state import AgentState
from nsenv_agents.tracker.constants import Constants
from nsenv_agents.tracker.state import TrackerState
from nsenv_agents.value.tracker import ValueTrackerState

_CONSTANTS = Constants()


class Tracker(CompiledAgent):
    """Forecast the gradient with a bank of Kalman filters, and play the model's minimizer.

        x ← argmin over the domain of  γᵀ(y − x) + ½ (y − x)ᵀ A (y − x)

    γ is the coming gradient at x, as forecast by filters for no drift, random walks, trends and
    recent jumps, weighted by how well each has forecast so far. A is learned from how the gradient
    answers the moves. Where the facts do not show that one round's loss is much like the next, as
    on a table's rows, it takes normalized gradient steps whose lengths it learns instead. Under
    value feedback it fits a drifting quadratic to pairs of probes.

    It has no options. It allows for the facts' delay and movement cost, and finds a delay that they
    leave out. It uses their noise and bounds where given, and needs none. The method is nsenv's
    own; docs/tracker.md and docs/value-agents.md describe it.

    >>> import nsenv
    >>> agent = Tracker()
    >>> agent.reset(nsenv.Facts(nsenv.Box(0, 100), noise=0.1, strong_convexity=1, smoothness=1))
    >>> agent.observe(agent.act() - 70)  # the gradient of ½(x − 70)²
    >>> agent.act().round()
    array([70.])
    """

    def build(self, facts: Facts) -> AgentState:
        if facts.feedback == "value":
            return ValueTrackerState(facts)
        return TrackerState(facts, _CONSTANTS)
