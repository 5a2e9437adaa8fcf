"""Keeping the tracker from doing worse than one that stays at the center."""

from __future__ import annotations

import numpy as np

from nsenv.jit import OutMatrix, OutVector, Struct, Vector, inline, kernel
from nsenv.jit.hints import expect_short_loops
from nsenv.problems.domains import Domain
from nsenv_agents.value.tracker.belief import Belief
from nsenv_agents.value.tracker.lanes import add


class Ledger(Struct):
    """Probes are paid for by what the estimate is believed to have gained, and by an advance.

    With many coordinates, each is probed too seldom to show that this belief has gone stale. An
    audit, which is a pair along the line from the center to the estimate, shows it for all at once.
    """

    belief: Belief
    balance: float
    lead: float  # of the estimate over the center, in a step
    base: OutVector  # the point to probe around
    half_gap: OutVector  # between an audit's sides, in half-widths
    miss: float  # their half difference, less the model's

    def __init__(self, belief: Belief) -> None:
        self.belief = belief
        self.base, self.half_gap = np.zeros((2, belief.model.origin.size))

    @kernel
    def place_audit(self, y: Vector, domain: Domain, sides: OutMatrix) -> bool:
        """Place one, unless the lead of the estimate y is well beyond its error."""
        if not 0 < self.lead < self.belief.given.clear_lead * self.belief.regret:
            return False
        for side in range(2):
            reach = (1 - 2 * side) * self.belief.given.audit_reach
            for i in range(y.size):
                sides[side, i] = self.base[i] + reach * (y[i] - self.belief.center[i])
            domain.move_inside(sides[side])
        return True

    @kernel
    def note_audit(self, x: Vector, value: float, side: float, noise: float) -> None:
        """After the second side, move every filter's minimizer along the line."""
        expect_short_loops()
        model, given, gap, curvature = self.belief.model, self.belief.given, self.half_gap, 0.0
        self.miss = side * (value - model.rise(x)) / 2 + (self.miss if side < 0 else 0.0)
        for i in range(x.size):
            gap[i] = side * x[i] / model.half_widths[i] / 2 + (gap[i] if side < 0 else 0.0)
            curvature += model.curvatures[i] * gap[i] ** 2
        error, farthest = given.common_error * self.belief.regret, 1 / given.audit_reach
        move = min(max(self.miss * error / (error * curvature + noise / 2), -farthest), farthest)
        for i in range(x.size if side < 0 else 0):
            model.slopes[i] += move * model.curvatures[i] * gap[i]
            model.newton[i] -= move * gap[i] * model.half_widths[i]
            add(self.belief.means[i, 0], move * model.curvatures[i] * gap[i])


@inline
def review(ledger: Ledger, y: Vector) -> None:
    """Set the base: near the center while the lead of the estimate y is slight beside its error."""
    belief = ledger.belief
    ledger.lead = max(belief.model.rise(belief.center) - belief.model.rise(y), 0.0)
    doubt = (belief.given.doubtful_lead * belief.regret) ** 2
    share = doubt / (doubt + ledger.lead**2 + 1e-300)
    for i in range(y.size):
        ledger.base[i] = y[i] + share * (belief.center[i] - y[i])


@inline
def grant(ledger: Ledger, wanted: float, steps: int, episode: float) -> float:
    """Return the regret a step that the next `steps` of probes may cause, and book it."""
    given = ledger.belief.given
    credit = ledger.balance + given.advance * episode * (ledger.lead + ledger.belief.regret)
    lasting = given.least_spending_steps + given.spending_steps * ledger.base.size
    granted = min(wanted, max(credit, 0.0) / lasting)
    ledger.balance += steps * (given.trust * ledger.lead - granted)
    return granted
