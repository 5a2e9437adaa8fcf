"""From recent readings to a surrogate: the weights, C and ε, and the call to scikit-learn."""

from __future__ import annotations

import math
import warnings

import numpy as np
import sklearn
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVR

from nsenv.options import Array
from nsenv.problems.domains import Domain
from nsenv_agents.svr.calibration import Calibration
from nsenv_agents.svr.probes import Reading
from nsenv_agents.svr.samples import residual_samples
from nsenv_agents.svr.surrogate import KERNELS, Surrogate

_WINDOWS_KEPT = 3.0  # older readings weigh under 5%
_TUBE = 0.6  # ε in noise sds, where the ε-insensitive loss is most efficient for Gaussian noise
_LEAST_PRIOR = 0.03  # the anchor's least share of the evidence, which keeps C finite
_FIRST_GUESS_SD = 0.25  # of the bottom after a fresh start, in the kernel's unit of length
_TOLERANCE = 1e-6  # at the default, a change of units would show in the third digit
_MOST_STEPS = 3000  # noiseless data can take millions for digits that move no probe
_UNUSED_SEEDS = np.random.RandomState(0)  # else `fit` draws one from NumPy's global generator


def fit_dual(gram: Array, targets: Array, bounds: Array, epsilon: float) -> Array:
    """Return the β that minimizes ½βᵀKβ + ε‖β‖₁ − yᵀβ subject to |β_i| ≤ bounds_i.

    The samples are differences, which have no intercept. LIBSVM always fits one, so two more
    samples at the origin, with targets ±ε and bounds that cannot bind, hold it at zero.
    """
    count = len(targets)
    padded = np.zeros((count + 2, count + 2))
    padded[:count, :count] = gram
    weights = np.concatenate([bounds, [2 * bounds.sum()] * 2])
    model = SVR(
        kernel="precomputed", gamma=1, epsilon=epsilon, tol=_TOLERANCE, max_iter=_MOST_STEPS
    )
    model.random_state = _UNUSED_SEEDS
    # The checks would cost more than the fit.
    with (
        sklearn.config_context(assume_finite=True, skip_parameter_validation=True),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        model.fit(padded, np.concatenate([targets, [epsilon, -epsilon]]), weights)
    beta = np.zeros(count + 2)
    beta[model.support_] = model.dual_coef_[0]
    return beta[:count]


def _prior_weight(known: Calibration, evidence: float, span: int, length: float) -> float:
    """Weigh the anchor like the readings that it stands for, and like a first guess."""
    older, first = math.exp(-span / known.window), math.exp(-known.age / known.window)
    share = max((older - first) / -math.expm1(-span / known.window), _LEAST_PRIOR)
    guess = (known.noise / (_FIRST_GUESS_SD * known.curvature * length)) ** 2
    return evidence * share + first * guess


def fit(
    readings: list[Reading],
    known: Calibration,
    domain: Domain,
    kernel: str,
    C: float | None,
    epsilon: float | None,
) -> Surrogate:
    """Fit what a bowl around the oldest reading's center leaves unexplained.

    Targets are scaled to a root mean square of one and weights to a sum of one, so C and ε have
    no units.
    """
    spans = np.cumsum([reading.rounds for reading in reversed(readings)])
    kept = min(int(spans.searchsorted(_WINDOWS_KEPT * known.window)) + 1, len(spans))
    readings, latest = readings[-kept:], readings[-1]
    fading = np.exp((latest.rounds - spans[kept - 1 :: -1]) / known.window)
    bowl = known.curvature, readings[0].center
    length = domain.diameter / (2 * math.sqrt(domain.dim))
    samples = residual_samples(readings, fading, bowl, length, bends=kernel != "linear")
    total = float(samples.weights.sum())
    spread = math.sqrt(samples.weights @ samples.targets**2 / total) or 1.0
    if C is None:
        C = total / _prior_weight(known, samples.evidence, int(spans[kept - 1]), length)
    if epsilon is None:
        epsilon = _TUBE * min(known.noise / math.sqrt(latest.slope_precision) / spread, 1.0)
    support, differences = (samples.points - latest.center) / length, samples.differences * length
    gram = differences @ KERNELS[kernel](support, support) @ differences.T
    beta = fit_dual(gram, samples.targets / spread, C / total * samples.weights, epsilon)
    expansion = support, spread * length * (beta @ differences)
    return Surrogate(
        domain, kernel, *bowl, latest.center, length, *expansion, known.window, C, epsilon
    )
