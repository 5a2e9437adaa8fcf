"""The best path in hindsight, under a movement cost."""

from __future__ import annotations

import numpy as np

from nsenv.jit import Matrix, OutVector, Vector, kernel
from nsenv.options import Array, UsageError
from nsenv.problems.comparators.base import Comparator
from nsenv.problems.comparators.bowl_path import bowl_path
from nsenv.problems.losses.base import LossFamily
from nsenv.problems.losses.quadratic import Quadratic
from nsenv.problems.movement import Movement, movement_cost
from nsenv.problems.sequence import FunctionSequence
from nsenv.problems.solver import best_chain
from nsenv.problems.solver.interior import GAP

MAX_SIZE = 2**25  # of steps × dim², for which the solver takes about 2 GiB
_WAY_ON = "comparator='minimum' scores against each round's minimum instead"


@kernel
def _add_moves(movement: Movement, start: Vector, path: Matrix, costs: OutVector) -> None:
    for t in range(len(path)):
        costs[t] += movement_cost(movement, path[t - 1] if t else start, path[t])


def _best_path(loss: LossFamily, theta: Array, movement: Movement) -> Array:
    if type(loss) is Quadratic and (exact := bowl_path(loss, theta, movement)) is not None:
        return exact
    if _separates(loss):
        terms = (loss.coordinate(i) for i in range(loss.domain.dim))
        return np.hstack(
            [_best_path(term, theta[:, [i]], movement) for i, term in enumerate(terms) if term]
        )
    _require_room(loss, len(theta))
    path = best_chain(loss, np.ascontiguousarray(theta[:, None]), movement)
    if path is None:
        raise UsageError(
            f"no best path can be certified for the loss {type(loss).__name__}: it may be "
            f"non-convex or its gradient wrong (nsenv.check tells); {_WAY_ON}"
        )
    return path


def _separates(loss: LossFamily) -> bool:
    return loss.domain.dim > 1 and loss.coordinate(0) is not None


def _require_room(loss: LossFamily, steps: int) -> None:
    if steps * loss.domain.dim**2 > MAX_SIZE:
        raise UsageError(
            f"no best path can be certified for the loss {type(loss).__name__} over {steps} steps "
            f"in {loss.domain.dim} dimensions: steps × dim² is limited to {MAX_SIZE:,}; {_WAY_ON}"
        )


class BestPath(Comparator):
    """The path from the domain's center of least Σ_t f_t(x_t)/queries + movement cost.

    Play may cost less in some steps, but never in total. Quadratic bowls are solved exactly while
    no constraint binds. Any other path has a certified gap of at most 10⁻⁶ of its cost, and takes
    time in proportion to steps × dim³, or to steps × dim if each coordinate has a loss of its own.

    >>> import gymnasium as gym, nsenv
    >>> env = gym.make("nsenv/Quadratic-v0", drift=[[1.0]], movement_cost=3)
    >>> _ = env.reset(seed=0)
    >>> env.unwrapped.references  # it moves to 0.25, at a cost of 0.75²/2 + 3 · 0.25²/2
    array([0.375])
    """

    can_be_beaten = False

    def require(self, loss: LossFamily, rounds: int) -> None:
        may_be_exact = type(loss) is Quadratic and (self.movement_norm == 2 or loss.condition == 1)
        if self.movement_cost and not (may_be_exact or _separates(loss)):
            _require_room(loss, rounds * self.queries)

    def find_losses(self, sequence: FunctionSequence) -> Array:
        if not self.movement_cost:
            return self.each_step(sequence.minima)
        loss, theta = sequence.loss, sequence.theta
        if self.queries > 1:
            theta = np.repeat(theta, self.queries, axis=0)
        movement = Movement(self.movement_cost * self.queries, self.movement_norm)
        path = _best_path(loss, theta, movement)
        costs = loss.values(path, theta)
        _add_moves(movement, loss.domain.center, path, costs)
        return costs / self.queries

    def undercut(self, least: float, mean: float) -> float:
        return -mean

    def allowance(self, sequence: FunctionSequence) -> float:
        return super().allowance(sequence) + GAP * float(np.abs(self.losses(sequence)).mean())
