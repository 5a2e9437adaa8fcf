"""What the height of the values says about how far off the estimate is.

The value at the estimate is the loss's minimum plus the estimate's regret. While that minimum is
steady, a high value shows a large error long before slopes can show its direction. How fast the
minimum drifts is learned, and the evidence fades with it.
"""

from __future__ import annotations

import math

import numpy as np

from nsenv.jit import OutVector, Struct, Vector, kernel
from nsenv_agents.value.tracker.constants import Constants
from nsenv_agents.value.tracker.lanes import COUNT, add, dot, lanes, store

_LEAST_DRIFT, _MOST_DRIFT = 1e-6, 1e6  # of the minimum's variance a pair, over the noise's
_MEMORY = 0.8  # of the recent scores
_WILDEST_SCORE, _WILDEST_RISE = 2.5, 4.0  # in sds: one outlier can teach little, and cannot alarm


class Height(Struct):
    given: Constants
    dim: int
    minima: OutVector  # under each hypothesis
    variances: OutVector
    evidence: OutVector  # for a larger regret: the log-likelihood's slope, summed since the start
    drift: float  # the variance that a pair adds to the minimum, or 0 before the first
    recent_score: float
    cusum: float
    risen_pairs: int
    total_rise: float

    def __init__(self, dim: int, given: Constants) -> None:
        self.dim, self.given = dim, given
        self.minima, self.variances, self.evidence = np.zeros((3, COUNT))

    @kernel
    def weigh(self, seen: float, noise: float, regrets: Vector, weights: Vector) -> float:
        """Learn from the value at the estimate. Return the regret that a jump has added, if any."""
        given = self.given
        scatter = noise + given.scatter / self.dim * lanes(regrets) * regrets
        if not self.drift:
            store(self.minima, seen - lanes(regrets))
            store(self.variances, scatter)
            self.drift = given.first_level_drift * noise
            self.recent_score = self.cusum = self.total_rise = self.risen_pairs = 0
        misses, unsure = seen - lanes(self.minima) - regrets, self.drift + lanes(self.variances)
        precisions = 1 / (scatter + unsure)
        # The minimum's filter absorbs a rise at about this many times the rate at which probes do.
        absorption = math.sqrt(self.drift * noise) / (2 * dot(weights, regrets) / self.dim) ** 2
        trust = given.widening / (1 + given.level_distrust * absorption)
        add(self.evidence, trust * misses * precisions)
        add(self.minima, unsure * precisions * misses)
        store(self.variances, unsure * precisions * scatter)
        rise = dot(weights, misses)
        score = rise / math.sqrt(dot(weights, scatter + unsure))

        # A filter that allows for too little drift errs to one side many times in a row.
        tame = min(max(score, -_WILDEST_SCORE), _WILDEST_SCORE)
        correlation = tame * self.recent_score - given.usual_correlation
        self.drift *= math.exp(given.level_learning * correlation)
        self.drift = min(max(self.drift, _LEAST_DRIFT * noise), _MOST_DRIFT * noise)
        self.recent_score = _MEMORY * self.recent_score + math.sqrt(1 - _MEMORY**2) * tame

        # Page's CUSUM test. The rise is the new regret, unless the minimum itself has jumped.
        self.cusum += min(score, _WILDEST_RISE) - given.allowance
        self.total_rise += rise
        self.risen_pairs += 1
        jump = max(self.total_rise / self.risen_pairs, 0.0) if self.cusum > given.threshold else 0.0
        if not 0 < self.cusum <= given.threshold:
            self.cusum = self.total_rise = self.risen_pairs = 0
        return jump
