"""What a family of losses provides, and the numerical routes that it may fall back on."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from nsenv.jit import Matrix, OutVector, kernel
from nsenv.options import Array, UsageError
from nsenv.problems.domains import Box, Domain
from nsenv.problems.objective import Distance, Objective
from nsenv.problems.solver import minimize
from nsenv.problems.variation.gradients import affine_changes
from nsenv.problems.variation.sampling import SampledDistance


@kernel(allocates=True)
def _values(loss: Objective, points: Matrix, theta: Matrix, out: OutVector) -> None:
    scratch = np.empty(loss.domain.dim)
    for t in range(len(theta)):
        out[t] = loss.value(points[t], theta[t], scratch)


class LossFamily(Objective):
    """The convex functions F(·; θ) on one domain. Subclass it for a compiled loss.

    A subclass writes the kernel `evaluate(self, x, theta, gradient)`, which returns F(x; θ) and
    sets every entry of `gradient`. Its constants are annotated fields (see `nsenv.jit.Struct`).
    Indices are checked. `nsenv.register` takes an instance, and `nsenv.check` tests it. It may
    also state `strong_convexity` and `smoothness` (∞ if it has kinks), and override the methods
    below with closed forms: without them, minima are solved for and the variation is sampled.

    >>> import gymnasium as gym, nsenv
    >>> from nsenv.jit import kernel
    >>> class Quartic(nsenv.LossFamily):
    ...     weight: float
    ...
    ...     @kernel
    ...     def evaluate(self, x, theta, gradient):
    ...         gradient[0] = 4 * self.weight * (x[0] - theta[0]) ** 3
    ...         return self.weight * (x[0] - theta[0]) ** 4
    >>> nsenv.register("lab/Quartic-v0", Quartic(weight=2), nsenv.Box(), drift=[[0.5]], noise=0)
    >>> env = gym.make("lab/Quartic-v0")
    >>> _ = env.reset(seed=0)
    >>> env.step([0])[:2]
    (array([-1.]), -0.125)
    >>> del gym.registry["lab/Quartic-v0"]
    """

    #: Where built-in drifts move θ.
    drift_box: Box | None = None
    #: θ's valid set is this domain or, without one, this range in each coordinate.
    parameters: Domain | None = None
    valid_range: tuple[float, float] = (-math.inf, math.inf)

    def gradient_bound(self, low: Array, high: Array) -> float | None:
        """Bound the gradient's length over the domain, for every θ between low and high."""
        return None

    def make_distance(self, p: float) -> Distance:
        """Return the method that measures ‖f_{t+1} − f_t‖_p."""
        return SampledDistance(self, p)

    def gradient_changes(self, theta: Array) -> Array | None:
        """Return sup_x ‖∇f_{t+1}(x) − ∇f_t(x)‖² for consecutive rows, if it has a closed form."""
        return affine_changes(self, theta) if self.distance(math.inf).is_affine else None

    def minimizers(self, theta: Array) -> Array:
        """Return a minimizer for each row of θ."""
        return minimize(self, theta[:, None])

    def minima(self, theta: Array) -> Array:
        return self.values(self.minimizers(theta), theta)

    def static_minimizer(self, theta: Array) -> Array:
        """Return the best single point for all the rows together."""
        return np.asarray(minimize(self, theta[None])[0])

    def coordinate(self, i: int) -> LossFamily | None:
        """Return term i, if the loss is a sum of terms in x_i and θ_i alone on a box."""
        return None

    def invalid_row(self, theta: Array) -> int | None:
        """Return the first row outside θ's valid set, if any."""
        if self.parameters is not None:
            valid = self.parameters.contains(theta)
            return None if valid.all() else int(valid.argmin())
        low, high = self.valid_range
        if low <= theta.min() and theta.max() <= high:
            return None
        return int(((theta < low) | (theta > high)).any(axis=1).argmax())

    def valid_set(self) -> str:
        return str(self.parameters or "[{:g}, {:g}]".format(*self.valid_range))

    @property
    def is_bounded(self) -> bool:
        """Whether some θ is invalid."""
        return self.parameters is not None or self.valid_range != (-math.inf, math.inf)

    def values(self, points: Array, theta: Array) -> Array:
        """Return F(points[t]; theta[t]) for each t."""
        if points.shape != (shape := (len(theta), self.domain.dim)):
            raise UsageError(f"the points must have shape {shape}, not {points.shape}")
        out = np.empty(len(theta))
        _values(self, np.ascontiguousarray(points, float), np.ascontiguousarray(theta, float), out)
        return out

    @cached_property
    def _distances(self) -> dict[float, Distance]:
        return {}

    def distance(self, p: float) -> Distance:
        if p not in self._distances:
            self._distances[p] = self.make_distance(p)
        return self._distances[p]

    def distances(self, theta: Array, p: float) -> Array:
        """Return ‖f_{t+1} − f_t‖_p for consecutive rows of θ."""
        method, out = self.distance(p), np.zeros(len(theta) - 1)
        method.measure(theta, out)
        return method.checked(out)

    def _solve_outside(self, candidates: Array, theta: Array) -> Array:
        """Keep unconstrained minimizers that lie in the domain, and solve for the others."""
        points = self.domain.project(candidates)
        outside = (points != candidates).any(axis=1)
        if outside.any():
            points[outside] = minimize(self, theta[outside, None])
        return points


def farthest(domain: Domain, low: Array, high: Array) -> float:
    """Bound the distance from a point of the domain to a point between low and high."""
    return float(np.linalg.norm(np.maximum(high - domain.low, domain.high - low)))
