"""The tracker's constants. `benchmarks/fit_constants.py` varies each, and ablates what it controls.

Lengths are in widths: the domain's diameter over √d. A rate is one over a memory, in rounds.
"""

from __future__ import annotations

from nsenv.jit import Struct

# Gradients are held between these sizes, so that no ratio of their squares overflows.
SMALLEST, LARGEST = 1e-50, 1e50


class Constants(Struct):
    """Fields rather than globals, so that fitting them compiles nothing again."""

    # The bank of filters.
    first_error: float = 0.12  # how far from the center the minimizer is expected
    jump_length: float = 0.3  # two random points of a box lie 0.4 apart along an axis
    prior_jumps: float = 0.2  # in `prior_rounds`, since a false alarm costs a long move
    prior_rounds: float = 1500
    jump_count: float = 1.0  # what a jump that proved real adds to the prior's count
    least_jump_weight: float = 1e-3  # a jump that retires with less is dropped
    share: float = 1.0  # of the weight goes back to the prior in `share_rounds` + t rounds
    share_rounds: float = 1000
    trend_odds: float = 0.35  # against a random walk
    outlier_fit: float = 0.5  # a surprise that fits worse, from 3.9 deviations, teaches less
    noise_rate: float = 0.0075  # so the noise's variance is known to about 10%
    trusted_rounds: float = 30  # the stated noise counts as this many observations
    zigzag: float = 4.0  # how fast surprises of alternating sign raise the noise

    # The Hessian.
    first_move: float = 0.1  # at most
    smoothness_share: float = 0.8  # the first guess: too much only slows, too little overshoots
    scale_variance: float = 0.25  # of a factor common to all entries, so it may be off by half
    diagonal_variance: float = 0.4  # relative, of each entry on the diagonal
    cross_variance: float = 0.025  # of all of a row's correlations together
    forgetting: float = 0.0005  # the rate at which those variances come back
    most_change: float = 0.5  # in a round, since the regression is linear only nearby
    most_surprise: float = 8.0  # in deviations: more is a jump of the loss, not its curvature
    trend_sensitivity: float = 1.0  # 0 ignores that the filters mistake its errors for a trend
    trend_decay: float = 0.1  # of that sensitivity, which would otherwise ring
    tolerated_coupling: float = 0.02  # an axis's sum of squared correlations, before it turns

    # The move to the model's minimizer.
    caution: float = 4.0  # the pull to the center from a slope as unsure as the domain is wide
    caution_onset: float = 1.5
    damping: float = 5.0  # times the curvature that overshooting has shown to be missing
    overshoot_rate: float = 0.002
    overshoot_evidence: float = 0.8  # in deviations
    persistence: float = 1.0  # how much longer a slope is expected to last, over how long it has
    projected_steps: int = 8  # the next round goes on from where these end

    # Descent.
    first_step: float = 1e-4
    step_rate: float = 1.3  # over √t: the step climbs from its first size in some twenty rounds
    least_step_rate: float = 0.05  # so that it can still follow a change late in a long run
    own_step_rate: float = 0.04  # of each coordinate, whose evidence is weaker than all of theirs
    path_rounds: float = 100  # and d more, since d indicators take d rounds to come round
    scale_rate: float = 0.005
    retracing: float = 1.0  # 0 changes only future steps, and leaves past ones as they were
    most_fall: float = 30.0  # of the loss in a step, in usual ones: a residual of 5.5 deviations

    # Which of the two plays.
    most_growth: float = 4.0  # of the gradients' mean square, before the model hands over
    least_travel: float = 0.04  # of the diameter, which shows that the domain is not far too wide
    normal_shape: float = 0.57  # midway between normal noise's 2/π and a table's 1/2
    shape_deviation: float = 0.4  # over √n, for n numbers

    # Ruin.
    loss_weight: float = 0.5  # against a gain, since the tangent overstates losses
    ruinous_loss: float = 100.0  # in deviations; at 10, correlated features set it off
    ruinous_streak: float = 12.0
    retreat: float = 1e-4  # of the steps, which grow back in some fifteen rounds
    rest: float = 1.0  # after each ruin but the first, in lengths of the episode so far

    # Finding a delay that nobody stated.
    baseline_rate: float = 0.15  # what changes more slowly is drift, not an answer to a move
    echo_rate: float = 0.02
    least_swing: float = 0.05  # smaller moves do little harm, however late their answer
    least_correlation: float = 0.7  # so the moves explain half of the gradients' variance
    faint_rounds: float = 256  # a delay makes a learner run away sooner than this, or never
    least_evidence: float = 2.5  # in deviations
