"""Each round's minimum, and the best single point in hindsight."""

from __future__ import annotations

from nsenv.options import Array
from nsenv.problems.comparators.base import Comparator
from nsenv.problems.sequence import FunctionSequence


class Minimum(Comparator):
    """min_x f_t(x), for dynamic regret. It pays nothing for moving."""

    can_be_beaten = False

    def find_losses(self, sequence: FunctionSequence) -> Array:
        return self.each_step(sequence.minima)

    def undercut(self, least: float, mean: float) -> float:
        return -least


class BestFixedPoint(Comparator):
    """f_t(x*) for the x* of least total loss, for static regret. Play can do better."""

    def find_losses(self, sequence: FunctionSequence) -> Array:
        return self.each_step(sequence.static_losses)
