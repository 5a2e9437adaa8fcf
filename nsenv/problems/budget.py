"""Rewriting a sequence so that Var_{p,q} ≤ budget."""

from __future__ import annotations

import math

import numpy as np

from nsenv.options import Array, UsageError, choice, exponent, real
from nsenv.problems.losses.base import LossFamily
from nsenv.problems.rewriting import clip, scale
from nsenv.problems.sequence import FunctionSequence
from nsenv.problems.variation.mean import mean_over_rounds

MODES = ("scale", "match", "clip", "raise")
_EXACT_SLACK, _ESTIMATE_SLACK, _MAX_STRETCH = 1e-7, 2e-3, 1e12


class Budget:
    """Var_{p,q} ≤ limit, a mean per round. Besbes, Gur and Zeevi's total is T · Var_{∞,1}."""

    def __init__(
        self, limit: float, p: float = math.inf, q: float = 1, mode: str = "scale"
    ) -> None:
        self.limit, self.mode = real("budget", limit), choice("mode", mode, MODES)
        self.p, self.q = exponent("p", p), exponent("q", q)

    def spent(self, sequence: FunctionSequence) -> float:
        return mean_over_rounds(sequence.distances(self.p), self.q)

    def fit(self, sequence: FunctionSequence) -> FunctionSequence:
        """Return a sequence within the budget: the same object if it needs no change."""
        key = self.limit, self.p, self.q, self.mode
        if sequence.last_fit[0] != key:  # a replayed sequence comes back at every reset
            fitted = self._fit(sequence)
            sequence.last_fit = key, None if fitted is sequence else fitted
        return sequence.last_fit[1] or sequence

    def _fit(self, sequence: FunctionSequence) -> FunctionSequence:
        theta = sequence.theta.copy()
        is_rewritten, distances = self.fit_in_place(sequence.loss, theta)
        fitted = FunctionSequence(sequence.loss, theta) if is_rewritten else sequence
        fitted.keep_distances(self.p, distances)
        return fitted

    def fit_in_place(self, loss: LossFamily, theta: Array) -> tuple[bool, Array]:
        """Fit a table of θ. Return whether that changed it, and the distances of its rows."""
        method, most = loss.distance(self.p), 1.0
        slack = _ESTIMATE_SLACK if method.estimated else _EXACT_SLACK
        if self.mode != "scale":
            distances = loss.distances(theta, self.p)
            spent = mean_over_rounds(distances, self.q)
            if spent == self.limit or (spent < self.limit and self.mode != "match"):
                return False, distances
            if self.mode == "raise":
                raise UsageError(
                    f"the episode's Var_{{{self.p:g},{self.q:g}}} is {spent:.6g}, over the budget "
                    f"{self.limit:g}; mode='scale' or mode='clip' would fit it"
                )
            if self.mode == "clip":
                wanted = theta.copy()
                theta[:] = theta[0]
                if self.limit > 0:
                    clip(method, self.q, self.limit, slack, wanted, theta)
                return True, loss.distances(theta, self.p)
            if spent < self.limit:
                most = self._stretch(loss, theta, spent, self.limit * (1 - slack / 2))
        distances = np.zeros(len(theta) - 1)
        factor = scale(method, self.q, self.limit, slack, most, theta, distances)
        return factor != 1, method.checked(distances)

    def _stretch(self, loss: LossFamily, theta: Array, spent: float, aim: float) -> float:
        """Return a factor that keeps θ valid and spends at least the aim."""
        if spent == 0:
            raise UsageError("mode='match' cannot stretch a path that does not move")
        low, invalid, mean = 1.0, _MAX_STRETCH, theta.mean(axis=0)
        while spent < aim and invalid - low > 1e-9 * low:
            factor = min(low * 1.01 * aim / spent, (low + invalid) / 2)
            stretched = mean + factor * (theta - mean)
            if loss.invalid_row(stretched) is not None:
                invalid = factor
            else:
                low, spent = factor, mean_over_rounds(loss.distances(stretched, self.p), self.q)
        if spent >= aim:
            return low
        raise UsageError(
            f"mode='match' cannot spend the budget {self.limit:g}: θ would leave its valid set, "
            f"{loss.valid_set()}. This path can spend at most {spent:.6g}"
        )
