"""What every comparator provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from nsenv.options import Array, UsageError
from nsenv.problems.losses.base import LossFamily
from nsenv.problems.losses.minima import minimum_error
from nsenv.problems.sequence import FunctionSequence

# Play may seem to undercut a minimum by this share of it, through rounding alone.
ROUNDING = 1e-13


@dataclass(frozen=True)
class Comparator(ABC):
    """The reference that an episode is scored against, under the rules by which it is charged."""

    queries: int = 1
    movement_cost: float = 0.0
    movement_norm: int = 2
    #: Whether play may cost less in total, so that an episode's regret is negative.
    can_be_beaten: ClassVar[bool] = True

    @abstractmethod
    def find_losses(self, sequence: FunctionSequence) -> Array:
        """Return the reference's cost in each step."""

    def require(self, loss: LossFamily, rounds: int) -> None:
        """Refuse, before any play, episodes for which the reference cannot be found."""
        return

    def undercut(self, least: float, mean: float) -> float:
        """Return by how much play proves the reference wrong, from its least and mean regret."""
        return 0.0

    def allowance(self, sequence: FunctionSequence) -> float:
        """Return the undercut that a right reference may still show."""
        return minimum_error(sequence.loss, sequence.minimizers, sequence.theta)

    def losses(self, sequence: FunctionSequence) -> Array:
        """Return `find_losses`, which is worked out once for a sequence."""
        if self not in sequence.references:
            sequence.references[self] = found = self.find_losses(sequence)
            found.flags.writeable = False
        return sequence.references[self]

    def each_step(self, losses: Array) -> Array:
        """Share each round's loss among its queries."""
        return losses if self.queries == 1 else np.repeat(losses / self.queries, self.queries)

    def check_regrets(self, sequence: FunctionSequence, regrets: Array) -> None:
        """Refuse a whole episode's regrets if they show that the reference is not the least."""
        if regrets.min() < 0:
            allowed = regrets + ROUNDING * np.abs(self.losses(sequence))
            self.check(sequence, allowed.min(), allowed.mean())

    def check(self, sequence: FunctionSequence, least: float, mean: float) -> None:
        """`check_regrets`, given the least and the mean of regrets that allow for rounding."""
        undercut = self.undercut(least, mean)
        if undercut > 0 and undercut > self.allowance(sequence):
            raise UsageError(
                f"play cost {undercut:.3g} less than the minimum that it is scored against, so "
                "that is wrong: the loss is not convex, or its minimizer or gradient is mistaken "
                "(nsenv.check tells)"
            )
