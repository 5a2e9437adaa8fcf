"""Learning from a pair of probes."""

from __future__ import annotations

import math

import numpy as np

from nsenv.jit import OutMatrix, OutVector, Struct, Vector, fill, inline, kernel
from nsenv.jit.hints import expect_short_loops
from nsenv_agents.value.tracker.belief import Belief
from nsenv_agents.value.tracker.filters import adjust, covariance, hessian, mean, pooled, predict
from nsenv_agents.value.tracker.height import Height
from nsenv_agents.value.tracker.lanes import add, dot, lanes, store
from nsenv_agents.value.tracker.model import block_rise, way

_NOISE_MEMORY, _WILDEST_NOISE = 200, 3.0  # in pairs, and in sds
_LONGEST_LEVEL_JUMP = 100.0  # in sds. The level moves by the rest at once.
_STATED_PAIRS, _MEASURED_PAIRS = 6, 2  # what a first estimate of the noise is worth
_OUTLIER, _LEVEL_JUMP = 7.0, 4.0  # sds beyond which a miss is put down to these


class Learner(Struct):
    """A pair is seen as its difference, which no level enters, and as its total."""

    belief: Belief
    height: Height
    noise: float  # the variance of a value
    stated_noise: float  # the least that it can be, or 0
    first_noise: float
    pairs: int
    now: int  # values seen
    visits: OutVector  # [block]: when it was last measured
    last_height: float
    count: int  # of the values in the present pair, over which the rest are sums
    features: OutMatrix  # of the difference and of the total
    difference: float
    total: float
    unexplained: float  # by the model

    def __init__(self, belief: Belief) -> None:
        self.belief, self.height = belief, Height(belief.model.origin.size, belief.given)
        self.visits = np.zeros(len(belief.means))
        self.features = np.zeros((2, belief.features.size))

    @kernel
    def forget(self, curvatures: Vector, doubts: Vector) -> None:
        expect_short_loops()
        self.pairs = self.count = self.height.drift = 0
        self.first_noise = self.noise
        fill(self.visits, self.now)
        store(self.height.evidence, 0.0)
        self.belief.begin(curvatures, doubts, self.noise)

    @kernel
    def note(self, x: Vector, value: float, side: float, block: int, y: Vector) -> None:
        """Add a value at x to the present pair. `side` is ±1, and y is the estimate."""
        expect_short_loops()
        model, features, width = self.belief.model, self.features, self.belief.width
        if not self.count:
            self.belief.visit(block, y)
            self.difference = self.total = self.unexplained = 0.0
            for i in range(features.shape[1]):
                features[0, i] = features[1, i] = 0.0
        unexplained = value - model.rise(x)
        value = unexplained + block_rise(model, x, block * width)  # less what other blocks add
        self.count += 1
        self.unexplained += unexplained
        self.difference += side * value
        self.total += value
        for i in range(width):
            step = way(model, x, block * width + i)
            features[0, i] += side * step
            features[1, i] += step
            for j in range(width):
                product = step * way(model, x, block * width + j) / 2
                features[0, hessian(width, i, j)] += side * product
                features[1, hessian(width, i, j)] += product

    @kernel
    def learn(self, y: Vector) -> None:
        """Learn from the pair whose values have all been noted."""
        expect_short_loops()
        belief, given, weights = self.belief, self.belief.given, self.belief.weights
        count, self.count = self.count, 0
        self.now, self.pairs = self.now + count, self.pairs + 1
        belief.drift(self.now - self.visits[belief.block])
        self.visits[belief.block] = self.now
        height = self.unexplained / count + belief.model.rise(y)
        jump = self.height.weigh(height, self.noise / count, belief.regrets, weights)
        add(weights, count * lanes(given.change_rates))
        _learn_difference(self, self.noise * count)
        if belief.learns_curvature:
            _learn_total(self, count)
        if self.pairs > 1:  # wide probes hide the noise in differences, but not in heights
            noise, error = 2 * self.noise / count, 2 * belief.regret / y.size
            variance = noise + self.height.drift + belief.width * error**2
            _learn_noise(
                self, height - self.last_height, variance, given.noise_from_heights * noise
            )
        self.last_height = height
        belief.summarize(self.height.evidence)
        if jump:
            belief.reopen(jump)


@inline
def _learn_difference(learner: Learner, noise: float) -> None:
    belief = learner.belief
    predictions, variances = predict(belief, learner.features[0])
    misses, variances = learner.difference - predictions, variances + noise
    miss, variance = pooled(belief, misses, variances)
    # Student's t with 7 degrees of freedom, so that an outlier counts for little.
    tail = 7 * variances / (7 * variances + misses * misses)
    likelihoods = (tail * tail) * (tail * tail) / np.sqrt(variances)
    store(belief.weights, likelihoods * belief.weights * (1 / dot(belief.weights, likelihoods)))
    adjust(belief, misses, 1 / (variances + max((miss / _OUTLIER) ** 2 - variance, 0.0)))
    _learn_noise(learner, miss, variance, noise)


@inline
def _learn_total(learner: Learner, count: int) -> None:
    belief, level = learner.belief, 2 * learner.belief.width
    learner.features[1, level] = count
    predictions, variances = predict(belief, learner.features[1])
    misses, variances = learner.total - predictions, variances + learner.noise * count
    miss, variance = pooled(belief, misses, variances)
    # A variance as large as a huge jump's square would leave nothing but rounding in the others.
    kept = math.copysign(min(abs(miss), _LONGEST_LEVEL_JUMP * math.sqrt(variance)), miss)
    added = learner.height.drift + max((kept / _LEVEL_JUMP) ** 2 - variance, 0.0) / count**2
    add(mean(belief, level), (miss - kept) / count)
    add(covariance(belief, level, level), added)
    add(belief.links[level], added * count)
    adjust(belief, misses - (miss - kept), 1 / (variances + added * count**2))


@inline
def _learn_noise(learner: Learner, miss: float, variance: float, from_noise: float) -> None:
    worth = _STATED_PAIRS if learner.stated_noise else _MEASURED_PAIRS
    surplus = min(miss**2 / variance, _WILDEST_NOISE**2) - 1
    learner.noise *= 1 + surplus * from_noise / variance / min(learner.pairs + worth, _NOISE_MEMORY)
    learner.noise = max(learner.noise, learner.stated_noise, 1e-12)  # rounding needs some
