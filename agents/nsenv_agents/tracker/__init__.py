"""The tracker."""

from __future__ import annotations

import math

import numpy as np

from nsenv.benchmark.agent import CompiledAgent, Program
from nsenv.problems.facts import Facts
from nsenv_agents.tracker import gradient, layout, value

DEFAULTS = {0: .15, 1: .01, 2: 20, 3: .01, 4: 17.6, 5: .3, 6: 300, 7: .2, 8: .5, 9: 2e-4, 10: .01, 11: 9, 12: .003, 13: .001,
  14: .3, 15: .3, 16: .05, 17: 0, 18: 1, 19: .1, 20: .5, 21: 1, 22: .5, 23: .15, 24: .5, 25: .3, 26: 8,
 27: .5, 28: .3, 29: 10, 30: 1, 31: 10, 32: .05, 33: .05, 34: 3, 35: 1, 36: 1, 37: 100, 38: 3, 39: .7, 50: .9,
 40: .3, 41: 2, 42: .05, 43: .02, 44: 2, 45: .6, 46: 1, 47: 1, 48: 2.5}


class Tracker(CompiledAgent):
    """Forecast the gradient with a bank of Kalman filters, and play the model's minimizer."""

    tuning = DEFAULTS

    def build(self, facts: Facts) -> Program:
        dim = facts.dim
        least, most = facts.strong_convexity or 0.0, facts.smoothness or math.inf
        dense = least < most and 1 < dim <= 32
        scalars = np.zeros(layout.SCALARS + layout.POINTS * dim)
        scalars[layout.WIDTH] = facts.domain.diameter / math.sqrt(dim)
        scalars[layout.INRADIUS] = facts.domain.inradius
        scalars[layout.LEAST_NOISE] = (facts.noise or 0.0) ** 2
        scalars[layout.LEAST_CURVATURE], scalars[layout.MOST_CURVATURE] = least, most
        scalars[layout.GRADIENT_BOUND] = (facts.gradient_bound or math.inf) / math.sqrt(dim)
        scalars[layout.LEARNS_CURVATURE], scalars[layout.DENSE] = least < most, dense
        for k, v in self.tuning.items():
            scalars[layout.TUNE + k] = v
        t = self.tuning
        prior = np.r_[t[38], t[50] ** np.arange(8), t[39] * t[50] ** np.arange(7)]
        scalars[layout.PRIOR : layout.PRIOR + 16] = prior / prior.sum()
        rule = gradient
        if facts.feedback == "value":
            rule = value
            scalars[layout.LEAST_NOISE] /= 2 * (0.15 * facts.domain.inradius) ** 2
        vectors = np.zeros((dim, layout.MATRIX_START + layout.MATRICES * (dim if dense else 1)))
        return Program(rule.start, rule.update, scalars, vectors)
