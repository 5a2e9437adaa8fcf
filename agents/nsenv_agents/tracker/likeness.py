"""Evidence that one round's loss is much like the next, where the facts do not say so.

The gradient then changes by noise that is about normal, and alike in all coordinates. On a table
it changes by a feature times a residual, which has heavier tails and unequal sizes. The two differ
in shape: the square of the changes' mean size, over their mean square.
"""

from __future__ import annotations

import math

from nsenv.jit import OutVector, Struct, Vector, copy, inline
from nsenv_agents.tracker.constants import Constants

_LEAST_COUNT = 16
# Two gradients agree within three deviations of the noise and a tenth of their length.
_AGREEING_VARIANCES, _AGREEING_SHARE = 18, 0.01


class Changes(Struct):
    """Sums over the entries of each gradient less the one before."""

    constants: Constants
    last_gradient: OutVector
    count: int
    sizes: float
    squares: float


@inline
def add_change(changes: Changes, gradient: Vector, is_first: bool) -> None:
    if is_first:
        changes.count, changes.sizes, changes.squares = 0, 0.0, 0.0
    else:
        changes.count += gradient.size
        for i in range(gradient.size):
            changes.sizes += abs(gradient[i] - changes.last_gradient[i])
            changes.squares += (gradient[i] - changes.last_gradient[i]) ** 2
    copy(gradient, changes.last_gradient)


@inline
def normality(changes: Changes) -> float:
    """Return by how many deviations the shape is nearer to normal noise's than to a table's."""
    if changes.count < _LEAST_COUNT or not changes.squares:
        return 0.0
    shape, constants = changes.sizes**2 / (changes.count * changes.squares), changes.constants
    return (shape - constants.normal_shape) * math.sqrt(changes.count) / constants.shape_deviation


@inline
def do_agree(changes: Changes, noise_variance: float, power: float) -> bool:
    """Say whether the gradients so far are the same but for the stated noise."""
    for entry in changes.last_gradient:
        if not entry:
            return False  # a feature that this row lacks, and a later one may have
    allowed = _AGREEING_VARIANCES * noise_variance + _AGREEING_SHARE * power
    return changes.squares < allowed * changes.count
