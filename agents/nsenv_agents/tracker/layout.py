"""Where the tracker keeps its state in a `Program`'s two arrays."""

from __future__ import annotations

# The bank's filters: first those that assume a steady kind of drift, then those of a recent jump.
STEADY, JUMPED = 16, 8
FILTERS = STEADY + JUMPED

# `scalars` starts with one block of FILTERS numbers for each of these.
WEIGHT, LEVEL_NOISE, TREND_NOISE, KEEPS_TREND, SHARE, PRIOR, _BLOCKS = range(0, 7 * FILTERS, FILTERS)
(
    # From the facts.
    WIDTH,  # of the domain along a typical axis
    INRADIUS,
    LEAST_NOISE,  # a variance
    LEAST_CURVATURE,
    MOST_CURVATURE,
    GRADIENT_BOUND,
    LEARNS_CURVATURE,
    DENSE,  # whether the axes turn and the curvature has entries off the diagonal
    # What changes.
    ROUND,
    JUMPS,
    GRADIENT_POWER,
    HEIGHT,
    BASELINE,
    HEIGHT_VAR,
    HOME_VAR,
    PROBE,
    FIRST_VALUE,
    TUNE,
) = range(_BLOCKS, _BLOCKS + 18)
SCALARS = TUNE + 60

# `vectors` has a row for each axis. It starts with a block for each of these.
LEVEL, TREND, LEVEL_VAR, COVARIANCE, TREND_VAR, _ROW_BLOCKS = range(0, 6 * FILTERS, FILTERS)
(
    SLOPE,  # the bank's forecast of the gradient at the point played
    SLOPE_TREND,
    SEEN,
    SURPRISE,
    MOVED,
    OFFSET,
    SLOPE_VAR,
    NOISE,  # the variance that is the unit of the filters' variances
    GAIN,
    TREND_GAIN,
    DRIFT_SCALE,
    SPREAD,
    DOUBT_ADDED,
    RADIUS,
    NOISE_RATIO,
    _ROW_SCALARS,
) = range(_ROW_BLOCKS, _ROW_BLOCKS + 16)
# Then come the axis's rows of these matrices: d numbers each if DENSE, else the diagonal one.
AXIS, HESSIAN, DOUBT, LEVER, LEVER_TREND, MATRICES = range(6)
MATRIX_START = _ROW_SCALARS
# After SCALARS, `scalars` holds these points, in the domain's own coordinates.
POINT, TARGET, AHEAD, TRIAL, ANCHOR, ESTIMATE, POINTS = range(7)
