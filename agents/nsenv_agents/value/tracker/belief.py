"""What is believed of the loss, and how that changes when time passes or the estimate moves."""

from __future__ import annotations

import math

import numpy as np

from nsenv.jit import OutMatrix, OutVector, Vector, fill, kernel
from nsenv.jit.hints import expect_short_loops
from nsenv_agents.value.tracker.constants import Constants
from nsenv_agents.value.tracker.filters import (
    Filters,
    adjust,
    blend,
    covariance,
    hessian,
    mean,
    pooled,
    predict,
)
from nsenv_agents.value.tracker.lanes import COUNT, add, dot, lanes, store
from nsenv_agents.value.tracker.model import Model, bend, way

_UNKNOWN_LEVEL = 1e4  # its first variance, over the squares of the curvature and the noise


class Belief(Filters):
    """The filters, and the model that sums them up."""

    given: Constants
    model: Model
    learns_curvature: bool
    center: Vector  # the first point, around which the minimizer is expected
    leeway: float  # scales every length in the hypotheses
    least: OutVector  # bounds on each axis's curvature
    most: OutVector
    walk: Vector  # by hypothesis: the variance of a step
    pull: Vector  # the share of the way to the center that a step covers
    speed: Vector  # the variance of the velocity
    turning: Vector  # the share of the velocity that a step forgets
    pace: Vector  # the variance of a step of the walk that is about as hard to follow
    regrets: OutVector  # to expect at the model's minimizer
    regret: float  # their mean
    block_regrets: OutMatrix
    taken: OutMatrix  # [block]: the height's evidence that it has taken in
    features: OutVector

    def __init__(
        self, model: Model, learns_curvature: bool, leeway: float, given: Constants
    ) -> None:
        super().__init__(model.origin.size // model.width, model.width, learns_curvature)
        self.given, self.model = given, model
        self.learns_curvature, self.leeway = learns_curvature, leeway
        self.walk, self.pull = (leeway * given.steps) ** 2, (given.steps / given.spreads) ** 2 / 2
        self.speed, self.turning = (leeway * given.speeds) ** 2, given.speeds / given.trend_length
        self.pace = self.walk + leeway**2 * given.speeds * given.trend_length / 10
        self.least, self.most = np.zeros((2, model.origin.size))
        self.block_regrets, self.taken = np.zeros((2, len(self.means), COUNT))
        self.regrets, self.features = np.zeros(COUNT), np.zeros(self.means.shape[1])

    @kernel(allocates=True)
    def begin(self, curvatures: Vector, doubts: Vector, noise: float) -> None:
        """Start from a bowl around the center, with these curvatures and their sds."""
        expect_short_loops()
        model, width, odds = self.model, self.width, self.given.first_odds
        store(self.weights, lanes(odds) / dot(odds, lanes(1.0)))
        for array in (
            self.means.ravel(),
            self.covariances.ravel(),
            self.taken.ravel(),
            model.axes.ravel(),
        ):
            fill(array, 0.0)
        for block in range(len(self.means) - 1, -1, -1):
            self.block, first = block, block * width
            for i in range(width):
                model.origin[first + i], model.axes[first + i, i] = self.center[first + i], 1.0
                curvature = curvatures[first + i]
                slope = curvature * self.leeway * lanes(self.given.first_spreads)
                store(mean(self, hessian(width, i, i)), curvature)
                store(covariance(self, i, i), slope * slope)
                store(covariance(self, width + i, width + i), curvature**2 * lanes(self.speed))
                for j in range(i + 1 if self.learns_curvature else 0):
                    variance = doubts[first + i] * doubts[first + j] / (1 if i == j else 2)
                    store(covariance(self, hessian(width, i, j), hessian(width, i, j)), variance)
            if self.learns_curvature:
                variance = _UNKNOWN_LEVEL * (curvatures[first] ** 2 + noise)
                store(covariance(self, 2 * width, 2 * width), variance)
            self.summarize(self.taken[block])

    @kernel
    def visit(self, block: int, point: Vector) -> None:
        """Turn to a block, and expand its quadratics around another point."""
        expect_short_loops()
        model, width, first, level = self.model, self.width, block * self.width, 2 * self.width
        if block != self.block and self.learns_curvature:
            # The level is common to all blocks. It passes on without its links to other entries.
            height, variance = mean(self, level), covariance(self, level, level)
            self.block = block
            blend(self, level, 0.0, level, 0.0)
            store(mean(self, level), height)
            store(covariance(self, level, level), variance)
        self.block = block
        for i in range(width):
            step = way(model, point, first + i)
            model.slopes[first + i] += bend(model, point, first, first + i)
            # The level changes by the way times the mean of the old slope and the new one.
            blend(self, level, 1.0, i, step / 2)
            for j in range(width):
                blend(self, i, 1.0, hessian(width, i, j), way(model, point, first + j))
            blend(self, level, 1.0, i, step / 2)
        for i in range(first, first + width):
            model.origin[i] = point[i]

    @kernel
    def drift(self, steps: float) -> None:
        """Let the minimizer walk, keep its trend and be pulled to the center."""
        expect_short_loops()
        width, first, matrix = self.width, self.block * self.width, self.model.hessian
        stays, lasts = 1 / (1 + steps * lanes(self.pull)), 1 / (1 + steps * lanes(self.turning))
        walked = steps / 2 * stays * (1 + stays) * self.walk
        turned = (1 - lasts * lasts) * self.speed
        for i in range(width):
            blend(self, i, stays, width + i, steps * lasts)
            blend(self, width + i, lasts, i, lanes(0.0))
        for i in range(width):
            for j in range(width):
                entry, square = hessian(width, i, j), 0.0
                pulled = (1 - stays) * way(self.model, self.center, first + j)
                add(mean(self, i), -pulled * mean(self, entry))
                for k in range(width):  # a move of the minimizer shows as the Hessian times it
                    square += matrix[first + i, k] * matrix[first + j, k]
                add(covariance(self, i, j), square * walked)
                add(covariance(self, width + i, width + j), square * turned)
                if self.learns_curvature and j <= i:
                    size = matrix[first + i, i] * matrix[first + j, j] / (1 if i == j else 2)
                    add(covariance(self, entry, entry), self.given.curvature_drift * steps * size)

    @kernel
    def reopen(self, regret: float) -> None:
        """Allow in every block for a jump that added this regret, if it fits in the domain."""
        expect_short_loops()
        model, width, present = self.model, self.width, self.block
        error = self.given.reopening * 2 * regret / model.origin.size
        for row in range(model.origin.size):
            self.block, axis, curvature = row // width, model.axes[row], model.curvatures[row]
            added = min(error, (self.leeway * self.given.longest_jump) ** 2 * curvature) * curvature
            for i in range(width):
                for j in range(width):
                    add(covariance(self, i, j), added * (axis[i] * axis[j]))
            if row % width == width - 1:
                self.summarize(self.taken[self.block])
        self.block = present

    @kernel
    def summarize(self, evidence: Vector) -> None:
        """Take in the height's evidence, and bring the present block of the model up to date."""
        expect_short_loops()
        model, features, block, width = self.model, self.features, self.block, self.width
        first, news, regrets = block * width, lanes(evidence) - self.taken[block], lanes(0.0)
        if width > 1:
            for i in range(width):
                for j in range(width):
                    model.hessian[i, j] = dot(self.weights, mean(self, hessian(width, i, j)))
            model.turn_axes()
        for i in range(first, first + width):
            model.slopes[i], model.newton[i] = 0.0, model.origin[i]
            fill(model.hessian[i], 0.0)
        for row in range(first, first + width):
            axis, curvature = model.axes[row], self.least[row]
            for i in range(features.size):
                features[i] = axis[i] if i < width else 0.0
            slopes, variances = predict(self, features)
            slope, variance = pooled(self, slopes, variances)
            if self.learns_curvature:
                curvature = self.cautious_curvature(row, math.sqrt(slope**2 + variance))
            # Multiply each density by exp(news · regret). A variance at most halves or doubles.
            growth = np.minimum(np.maximum(news * variances * (1 / curvature), -0.5), 1.0)
            adjust(self, slope - slopes, -growth / (variances + 1e-300))
            squares = variances * (1 + growth) + (slopes - slope) * (slopes - slope)
            regrets = regrets + squares * (0.5 / curvature)
            model.curvatures[row], model.errors[row] = curvature, variance / curvature
            for i in range(width):
                model.slopes[first + i] += slope * axis[i]
                model.newton[first + i] -= (
                    slope / curvature * axis[i] * model.half_widths[first + i]
                )
                for j in range(width):
                    model.hessian[first + i, j] += curvature * (axis[i] * axis[j])
        total = np.maximum(regrets - self.block_regrets[block] + self.regrets, regrets)
        store(self.block_regrets[block], regrets)
        if not block:  # sum afresh, so that rounding does not build up
            total = regrets
            for other in range(1, len(self.means)):
                total = total + self.block_regrets[other]
        store(self.regrets, total)
        store(self.taken[block], evidence)
        self.regret = dot(self.weights, total)

    @kernel
    def cautious_curvature(self, row: int, slope: float) -> float:
        """Return it along an axis. Too high a one only shortens moves, so its sd is added."""
        expect_short_loops()
        axis, features, width = self.model.axes[row], self.features, self.width
        fill(features, 0.0)
        for i in range(width):
            for j in range(width):
                features[hessian(width, i, j)] += axis[i] * axis[j]
        means = variances = lanes(0.0)
        for i in range(2 * width + 1, features.size):  # as `predict` would, but keeping the links
            means = means + features[i] * mean(self, i)
            for j in range(2 * width + 1, features.size):
                variances = variances + features[i] * features[j] * covariance(self, i, j)
        guess, variance = pooled(self, means, np.maximum(variances, 0.0))
        curvature = math.sqrt(max(guess, self.least[row]) ** 2 + self.given.caution**2 * variance)
        return float(min(max(curvature, slope / self.given.longest_newton), self.most[row]))
