"""The value tracker's constants, which benchmarks/value_constants.py fits and ablates."""

from __future__ import annotations

import numpy as np

from nsenv.jit import Struct, Vector

# How the minimizer may drift: four walks, two trends, and two walks that begin so near the center
# that following them may not pay. The columns are the first fields of `Constants`.
_HYPOTHESES = np.array(
    [
        [0.00095, 0, 0.6, 1.5, 0.89, 3.2e-5],
        [0.0035, 0, 0.24, 0.66, 0.78, 1.7e-5],
        [0.012, 0, 0.31, 0.69, 3.0, 9.8e-5],
        [0.03, 0, 0.24, 0.43, 0.64, 5e-5],
        [0.0035, 0.0057, 0.29, 0.55, 0.28, 2.1e-5],
        [0.00055, 0.00036, 0.16, 0.4, 0.87, 3.4e-6],
        [0.012, 0, 0.17, 0.165, 4.0, 1.6e-6],
        [0.0064, 0, 0.034, 0.16, 1.6, 1.8e-7],
    ]
).T.copy()


class Constants(Struct):
    """Lengths are in half-widths of the domain, and times in steps."""

    steps: Vector = _HYPOTHESES[0]  # the sd of one
    speeds: Vector = _HYPOTHESES[1]  # the sd of the velocity
    first_spreads: Vector = _HYPOTHESES[2]  # the minimizer's sd around the center at first
    spreads: Vector = _HYPOTHESES[3]  # the same in the long run
    first_odds: Vector = _HYPOTHESES[4]
    change_rates: Vector = _HYPOTHESES[5]  # the chance in a step that the drift becomes this one
    trend_length: float = 0.75  # after which a trend turns
    least_leeway: float = 0.46  # however little room the gradient bound seems to leave

    # The Hessian, where it is not known.
    widest_block: int = 6  # a filter's cost grows with the fifth power of its width
    guess: float = 0.33  # the share of the way from the least curvature to the most
    doubt: float = 0.24  # the sd of that share
    unbounded_guess: float = 1.9  # with no most, over the gradient bound in one coordinate
    unbounded_doubt: float = 0.98  # its sd over that guess
    curvature_drift: float = 8.8e-5  # its relative variance a step
    caution: float = 1.3  # sds added to a curvature
    longest_newton: float = 3.3  # sets the least curvature, which a linear loss needs

    # The noise.
    noise_from_heights: float = 1.4  # their weight, beside that of the differences
    surprise: float = 5.0  # if its variance grows so much, all that was learned is overconfident

    # The probes.
    probing: float = 0.84  # their cost over the error's: ½ makes the sum of r² and C/r least
    least_worth: float = 1.3  # of more probing
    haste: float = 1.2  # what one pair may do, over all the probing that pays
    most_urgency: float = 2.5  # how much more they may cost while the error is far too large
    holding: float = 4.0  # under a movement cost, a side lasts this many times the way there

    # Doing no worse than the center.
    least_episode: float = 1500.0  # over (noise/curvature)². A shorter one seldom repays probes.
    advance: float = 0.049  # the share of the center's expected regret that probes may risk
    trust: float = 0.63  # the share of a believed gain that they may spend
    least_spending_steps: float = 21.0  # over which the credit must last
    spending_steps: float = 3.5  # more for each coordinate
    doubtful_lead: float = 0.06  # over the estimate's regret: with it, play goes half the way
    audit_period: int = 8  # in pairs
    clear_lead: float = 3.5  # over that regret, beyond which no audit is needed
    audit_reach: float = 0.49  # of the way between the estimate and the center
    common_error: float = 0.065  # the variance along that line, over that regret

    # What the mean value says of the error.
    widening: float = 0.7  # 1 is Bayes' rule, if errors in a row were independent
    scatter: float = 8.0  # of the regret on one axis, over its square. A normal error has 2.
    level_distrust: float = 1.3  # how fast the evidence fades as the level drifts
    first_level_drift: float = 4.9e-5  # a variance, over that of the noise
    level_learning: float = 0.12  # the rate of that variance's logarithm
    usual_correlation: float = 0.03  # of misses in a row, below which it is thought smaller
    allowance: float = 0.73  # of the CUSUM test, in sds
    threshold: float = 5.4  # a false alarm costs as much as starting again, so they must be rare
    reopening: float = 0.48  # the error assumed after an alarm, over what the rise shows
    longest_jump: float = 0.37  # the sd of one in each coordinate
