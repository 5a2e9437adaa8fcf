"""Many episodes of one task, held in arrays and played in one compiled call."""

from __future__ import annotations

import math
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nsenv.envs.config import EnvConfig
from nsenv.envs.draws import BudgetRule
from nsenv.envs.rounds import check_score, new_rounds, shown_signals
from nsenv.envs.variants import Episode, Variant
from nsenv.jit import (
    Cube,
    Ints,
    Matrix,
    OutBools,
    OutCube,
    OutMatrix,
    OutVector,
    kernel,
    unchecked,
)
from nsenv.jit.hints import expect_short_loops
from nsenv.jit.portable import Mutable
from nsenv.jit.streams import Words
from nsenv.options import Array
from nsenv.problems.budget import Budget
from nsenv.problems.problem import Problem
from nsenv.problems.rounds import Rounds, begin, is_finite, own_place, rewarded_step
from nsenv.problems.sequence import FunctionSequence
from nsenv.problems.variation.mean import mean_over_rounds

_DRAW_SIZE = 2**16  # numbers drawn at once: few enough to stay in the processor's cache


@kernel
def _all_finite(actions: Matrix) -> bool:
    finite = True
    for value in actions.flat:
        finite &= math.isfinite(value)
    return finite


@kernel
def _step(
    rounds: Rounds,
    observations: OutMatrix,
    actions: Matrix,
    rewards: OutVector,
    truncated: OutBools,
) -> int:
    """Return how many episodes ended, or −1 − i if env i has a bad action and nothing moved."""
    expect_short_loops()
    played, steps = rounds.played, rounds.steps
    for i in range(0 if _all_finite(actions) else len(played)):
        if played[i] < steps and not is_finite(actions[i]):
            return -1 - i
    ended = 0
    for i in range(len(played)):
        truncated[i] = ends = played[i] + 1 == steps
        ended += ends
        if played[i] == steps:  # this step is its reset
            rewards[i] = rounds.regrets[i] = rounds.total_regrets[i] = 0.0
        else:
            rewards[i] = rewarded_step(rounds, i, actions[i], observations[i])
    return ended


@kernel
def _evaluate(
    rounds: Rounds, at: Ints, points: Cube, values: OutMatrix, gradients: OutCube
) -> None:
    for i in range(len(points)):
        loss = rounds.losses[own_place(i, len(rounds.losses))]
        theta = rounds.theta[own_place(i, len(rounds.theta)), at[i]]
        for j in range(points.shape[1]):
            values[i, j] = loss.evaluate(points[i, j], theta, gradients[i, j])


class EpisodeBatch(Mutable):
    """The episodes' tables, which `rounds` holds, and what was drawn for them."""

    def __init__(self, config: EnvConfig, count: int) -> None:
        self._config, self.count, self.variants = config, count, config.variants
        self.rounds = new_rounds(config, count)
        self.observations = np.zeros((count, config.observation_size))
        self.limits, self.spent = np.zeros(count), np.zeros(count)
        self.tracks_regret = config.reward == "regret"
        self._unscored = np.zeros(count, dtype=bool)
        # Only the episodes that have them are listed in these three.
        self._variants: dict[int, Variant] = {}
        self._budgets: dict[int, tuple[Budget, bool, dict[str, Any]]] = {}  # as `Episode` has them
        self._fitted_tables: dict[int, FunctionSequence] = {}

    @cached_property
    def play(self) -> Any:
        """`_step` on this batch. It is made anew once tables change, to score the new episodes."""
        if self.tracks_regret:
            self._score()
        return partial(unchecked(_step), self.rounds, self.observations)

    def track_regret(self) -> None:
        self.tracks_regret = True
        vars(self).pop("play", None)

    def _score(self) -> None:
        comparator = self._config.comparator
        if len(self.rounds.theta) == 1:
            self.rounds.references = comparator.losses(self._sequence(0))[None]
            return
        unscored = np.flatnonzero(self._unscored)
        for part in np.array_split(
            unscored, 1 + len(unscored) * self._config.horizon // _DRAW_SIZE
        ):
            if part.size:
                losses = [comparator.losses(self._sequence(i)) for i in part.tolist()]
                self._store("references", part, np.array(losses))
        self._unscored[:] = False

    def check_scores(self, ended: NDArray[np.intp]) -> None:
        for i in ended[self.rounds.least_regrets[ended] < 0].tolist():
            check_score(self._config, self.rounds, i, self._sequence(i))

    def _variant(self, index: int) -> Variant:
        return self._variants.get(index) or self._config.variants.first

    def _sequence(self, index: int) -> FunctionSequence:
        problem = self._variant(index).problem
        fixed = self._fitted_tables.get(index) or problem.fixed_sequence
        return fixed or FunctionSequence(problem.loss, self.rounds.theta[index].copy())

    def episode(self, index: int) -> Episode:
        variant = self._variant(index)
        budget, is_rewritten, drawn = self._budgets.get(index, (None, False, {}))
        return Episode(variant, self._sequence(index), budget, is_rewritten, variant.drawn | drawn)

    def evaluate(self, points: Array, steps: Any) -> tuple[Array, Array]:
        values, gradients = np.empty(points.shape[:2]), np.empty(points.shape)
        _evaluate(self.rounds, steps // self._config.queries, points, values, gradients)
        return values, gradients

    def _store(self, table: str, chosen: Any, rows: Array) -> None:
        """Write episodes' rows to a table, which first gets a row for each if they shared one."""
        held, shape = getattr(self.rounds, table), (self.count, *rows.shape[1:])
        if held.shape != shape or not held.flags.writeable:
            held = np.broadcast_to(held, shape).copy() if held.size else np.zeros(shape)
            setattr(self.rounds, table, held)
        held[chosen] = rows

    def begin(self, chosen: NDArray[np.intp], keys: Words, rule: BudgetRule | None) -> None:
        """Replace the chosen episodes by those that the keys name, fitted to the budget."""
        listed, had_variants = chosen.tolist(), bool(self._variants)
        for own in (self._variants, self._budgets, self._fitted_tables):
            for i in own.keys() & listed:
                del own[i]
        if self.variants.varied:
            for k, i in enumerate(listed):
                self._variants[i] = variant = self.variants.for_episode(keys[k : k + 1])
                self._draw(variant.problem, chosen[k : k + 1], keys[k : k + 1])
        else:
            self._draw(self._config.problem, chosen, keys)
        if rule is not None:
            self._fit(listed, keys, rule)
        if self._config.problem.is_fixed:
            self._place_tables()
        if self._variants or had_variants:
            variants = [self._variant(i) for i in range(self.count)]
            self.rounds.losses = [variant.problem.loss for variant in variants]
            self.rounds.noises = [variant.noise for variant in variants]
        self._unscored[chosen] = True
        vars(self).pop("play", None)
        begin(self.rounds, chosen, keys, self.observations)

    def _draw(self, problem: Problem, chosen: NDArray[np.intp], keys: Words) -> None:
        chunk = max(1, _DRAW_SIZE // (problem.horizon * problem.width))
        for first in range(0, 0 if problem.is_fixed else len(chosen), chunk):
            paths, part = problem.draw(keys[first : first + chunk]), chosen[first : first + chunk]
            self._store("theta", part, paths.theta)
            if (signals := shown_signals(self._config, paths)) is not None:
                self._store("signals", part, signals)

    def _fit(self, chosen: list[int], keys: Words, rule: BudgetRule) -> None:
        for k, i in enumerate(chosen):
            problem, (budget, drawn) = self._variant(i).problem, rule.for_episode(keys[k : k + 1])
            if (fixed := problem.fixed_sequence) is None:
                is_rewritten, distances = budget.fit_in_place(problem.loss, self.rounds.theta[i])
            else:
                self._fitted_tables[i] = fitted = budget.fit(fixed)
                is_rewritten, distances = fitted is not fixed, fitted.distances(budget.p)
            self._budgets[i] = budget, is_rewritten, drawn
            self.limits[i], self.spent[i] = budget.limit, mean_over_rounds(distances, budget.q)

    def _place_tables(self) -> None:
        """Episodes of a fixed table share it, unless budgets or options set them apart."""
        may_differ = self._variants or self._fitted_tables
        sequences = [self._sequence(i) for i in range(self.count if may_differ else 1)]
        if all(sequence is sequences[0] for sequence in sequences):
            self.rounds.theta = sequences[0].theta[None]
        else:
            self.rounds.theta = np.array([sequence.theta for sequence in sequences])
            self._unscored[:] = True
