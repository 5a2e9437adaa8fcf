"""The tracker's units of length and value, and its first guesses, from the facts or from values."""

from __future__ import annotations

import math

import numpy as np

from nsenv.agent.facts import Facts
from nsenv.jit import Struct, Vector, kernel
from nsenv.jit.hints import expect_short_loops
from nsenv.options import Array
from nsenv.problems.domains import Domain
from nsenv_agents.value.tracker.constants import Constants
from nsenv_agents.value.tracker.inspection import FULL_REACH, Inspection
from nsenv_agents.value.tracker.learner import Learner

_TRIALS = 3  # that measure what the facts leave out
_ROUGH = 0.2  # of a trial's rise: a drift of 1% a step shows as half as much noise
_BELYING = 6.0  # times the stated noise, which the raised estimate does not reach by chance
_DOUBT = 2.0  # the sd of a curvature that is guessed from trials, over that guess
_FIRST_NOISE = 1e-8  # the least variance to begin with, in units


def half_widths(domain: Domain) -> Array:
    """Return how far each coordinate typically ranges: a box's own half-widths, or less."""
    widths = (domain.high - domain.low) / 2
    widths = widths * domain.diameter / (2 * np.linalg.norm(widths))
    return np.asarray(widths * math.sqrt(min(domain.inradius / widths.min(), 1.0)))


def leeway(facts: Facts, least: float) -> float:
    """Return how far from the center the minimizer may be, as a share of the domain's radius R.

    Under a curvature H, a minimizer δ from the center makes a gradient of H(R + δ) at the far side.
    """
    curvature = math.sqrt((facts.strong_convexity or 0.0) * (facts.smoothness or 0.0))
    if not (0 < curvature < math.inf and facts.gradient_bound):
        return 1.0
    return min(max(2 * facts.gradient_bound / (curvature * facts.domain.diameter) - 1, least), 1.0)


class Scale(Struct):
    """Values are measured from the first, in units of the mean curvature over a half-width."""

    stated_unit: float  # 0 if the facts give none
    stated_noise: float  # 0 is not trusted, since the rows of a table differ much as noise would
    most_noise: float  # that the trials can show without belying the facts
    least: Vector  # bounds on each coordinate's curvature, over a half-width
    most: Vector
    curvatures: Vector  # the first guesses, in units
    doubts: Vector
    unit: float  # 0 until it is known
    zero: float

    def __init__(self, facts: Facts, widths: Array, given: Constants) -> None:
        least = facts.strong_convexity or 0.0
        most = max(facts.smoothness or math.inf, least)
        self.least, self.most = least * widths**2, most * widths**2
        if most < math.inf:
            guesses = self.least + given.guess * (self.most - self.least)
            doubts = given.doubt * (self.most - self.least)
        else:
            slope = (facts.gradient_bound or 0.0) / math.sqrt(facts.dim)
            guesses = given.unbounded_guess * slope * widths
            doubts = given.unbounded_doubt * guesses
        self.stated_unit = unit = guesses.mean()
        self.stated_noise = facts.noise or 0.0
        self.most_noise = math.inf if unit or facts.noise is None else _BELYING * facts.noise
        self.curvatures = guesses / unit if unit else np.ones(facts.dim)
        self.doubts = doubts / unit if unit else _DOUBT * self.curvatures

    @kernel
    def settle(self, learner: Learner, inspection: Inspection) -> None:
        """Fix the unit and start the learner, if the facts and the trials so far are enough."""
        expect_short_loops()
        unit, noise, belief = self.stated_unit, self.stated_noise, learner.belief
        if not (unit and noise):
            if inspection.trials < _TRIALS:
                return
            rise = math.sqrt((inspection.rises + inspection.changes / 4) / inspection.trials)
            # Twice the estimate, since too little noise would pass for a fast drift.
            measured = math.sqrt(2 * inspection.changes / inspection.trials)
            inspection.is_rough |= measured > max(self.most_noise, _ROUGH * rise)
            # A slope of half the curvature gives about that rise.
            unit, noise = unit or 3 * rise / FULL_REACH, noise or measured
            if not unit:
                return
        self.unit, learner.noise = unit, max(min(noise / unit, 1e15) ** 2, _FIRST_NOISE)
        learner.stated_noise = min(self.stated_noise / unit, 1e15) ** 2
        for i in range(self.least.size):
            belief.least[i], belief.most[i] = self.least[i] / unit, self.most[i] / unit
        learner.forget(self.curvatures, self.doubts)
