"""What the SVR's settings are made from: the noise, the curvature and how long to remember."""

from __future__ import annotations

import math

import numpy as np

from nsenv.jit.portable import Mutable
from nsenv.options import Array
from nsenv.problems.domains import Domain
from nsenv_agents.svr.probes import Reading

_WINDOWS = 4.0 * 2.0 ** np.arange(13)  # in rounds
_USUAL_WINDOW, _PRIOR_WIDTH = 64.0, 2.0  # a log-normal prior, since early errors say little
_PRIOR_SHARE = 0.01  # mixed back in after each block, so that the window can follow the drift
_NOISE_BLOCKS = 16  # about 80 differences, which fix the noise to within 10%
_CAUTION = 0.5  # standard errors added to the curvature, since too high a one only shortens steps
_LONGEST_STEP = 1.0  # in diameters: it sets the least curvature, which a linear loss needs


class Calibration(Mutable):
    """Running estimates from the readings alone, so the loss's offset and scale do not matter.

    The window is chosen by one-step-ahead error. An SVR for each candidate would cost ten times as
    much, so each is judged by the linear SVR's least-squares twin: a fading mean of where the
    readings put the bottom of the bowl.
    """

    def __init__(self, domain: Domain, window: float | None) -> None:
        self.diameter = domain.diameter
        self.windows = _WINDOWS if window is None else np.array([window])
        self.prior = np.exp(-((np.log(self.windows / _USUAL_WINDOW) / _PRIOR_WIDTH) ** 2) / 2)
        self.belief = self.prior = self.prior / self.prior.sum()
        self.noise = self.curvature = self.window = 0.0
        self._blocks = 0
        self._error = self._steepness = self._bend = self._bend_precision = 0.0
        self.forget(domain.center)

    def forget(self, center: Array) -> None:
        """Forget where the bottom is, but not what the loss and its drift are like."""
        self.age = 0
        self._bottoms = np.tile(center, (len(self.windows), 1))
        self._evidence = np.zeros(len(self.windows))

    def update(self, reading: Reading) -> None:
        self._blocks += 1
        self.age += reading.rounds
        rate = 1 / min(self._blocks, _NOISE_BLOCKS)
        self.noise += rate * (reading.noise - self.noise)
        self._steepness += rate * (math.sqrt(reading.slopes @ reading.slopes) - self._steepness)
        self._update_curvature(reading)
        self._update_window(reading, rate)

    def _update_curvature(self, reading: Reading) -> None:
        precision = reading.curvature_precision * reading.curvatures.size
        self._bend_precision += precision
        self._bend += precision / self._bend_precision * (reading.curvatures.mean() - self._bend)
        likely = max(self._bend, 0.0) + _CAUTION * self.noise / math.sqrt(self._bend_precision)
        self.curvature = max(likely, self._steepness / (_LONGEST_STEP * self.diameter))

    def _update_window(self, reading: Reading, rate: float) -> None:
        misses = reading.slopes - self.curvature * reading.along(reading.center - self._bottoms)
        squares = (misses**2).sum(axis=1) * reading.slope_precision
        self._error += rate * (math.sqrt(self.belief @ squares / reading.slopes.size) - self._error)
        if variance := self._error**2:
            belief = self.belief * np.exp((squares.min() - squares) / (2 * variance))
            self.belief = (1 - _PRIOR_SHARE) / belief.sum() * belief + _PRIOR_SHARE * self.prior
        self.window = math.exp(self.belief @ np.log(self.windows))
        if self.curvature:
            self._evidence *= np.exp(-reading.rounds / self.windows)
            self._evidence += reading.slope_precision * reading.slopes.size / reading.center.size
            gains = np.minimum(reading.slope_precision / self._evidence, 1.0)
            self._bottoms -= gains[:, None] / self.curvature * reading.lift(misses)
