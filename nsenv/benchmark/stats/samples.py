"""One agent's regrets on one env, and the interval of their mean or of a paired difference."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from nsenv.benchmark.stats.blocks import (
    SLICES,
    WIDENING,
    block_means,
    independent_blocks,
    sliced_regret,
)
from nsenv.benchmark.stats.intervals import Estimate, combined, margins
from nsenv.benchmark.stats.runs import Runs
from nsenv.options import Array

FEW_SEEDS, FEW_BLOCKS = "too few seeds", "too few independent blocks"


@dataclass(eq=False)
class Sample:
    """`regrets` is [replicate, seed].

    On a replayed table of enough rounds, `slices` is [replicate, seed, slice of time], and `data`
    stands for the table itself: it is the first coordinate of each round's minimizer.
    """

    regrets: Array
    agent: str = ""
    is_replay: bool = False
    slices: Array | None = None
    data: Array | None = None
    may_be_negative: bool = False

    @classmethod
    def of(cls, runs: Runs, env: str, agent: str, seeds: list[int]) -> Sample:
        rows = [[records[seed] for seed in seeds] for records in runs.replicates(env, agent)]
        regrets = np.array([[record.regret for record in row] for row in rows])
        sample = cls(regrets, agent, runs.envs[env]["replay"])
        sample.may_be_negative = runs.may_be_negative(env)
        if sample.is_replay and all(record.rounds >= SLICES for row in rows for record in row):
            sample.slices = np.array([[sliced_regret(record) for record in row] for row in rows])
            minimizers = max((record.minimizers for record in runs.played(env)), key=len)
            sample.data = minimizers if len(minimizers) >= SLICES else None
        return sample

    @property
    def seeds(self) -> int:
        return int(self.regrets.shape[1])

    @property
    def over_time(self) -> Array:
        assert self.slices is not None
        return np.asarray(self.slices.mean(axis=(0, 1)))

    def blocks(self, minus: Sample | None = None) -> int:
        """Count the blocks that are independent in the data, the regrets and their difference."""
        if self.slices is None or (minus is not None and minus.slices is None):
            return 0
        series = [self.over_time]
        if minus is not None:
            series += [minus.over_time, self.over_time - minus.over_time]
        return independent_blocks(self.data, series)

    def estimate(self, minus: Sample | None = None) -> Estimate:
        """Return the mean regret, or its excess over another agent's on the same seeds."""
        terms = [(1, self)] if minus is None else [(1, self), (-1, minus)]
        by_seed = np.sum([sign * one.regrets.mean(axis=0) for sign, one in terms], axis=0)
        value = float(by_seed.mean())
        sources = [sign * one.regrets.mean(axis=1) for sign, one in terms if len(one.regrets) > 1]
        if self.seeds > 1 or not self.is_replay:
            sources.append(by_seed)
        if self.is_replay:
            if not (count := self.blocks(minus)):
                return Estimate(value, math.nan, math.nan)
            over_time = np.sum([sign * one.over_time for sign, one in terms], axis=0)
            sources.append(WIDENING * block_means(over_time, count))
        estimate = combined(value, map(margins, sources))
        if minus is None and estimate.low < 0 <= value and not self.may_be_negative:
            return estimate._replace(low=0.0)
        return estimate


def why_no_interval(estimate: Estimate, samples: Iterable[Sample]) -> str:
    """Return why an estimate from these samples has no interval, or "" if it has one."""
    if not math.isnan(estimate.low):
        return ""
    return FEW_SEEDS if any(one.seeds < 2 and not one.is_replay for one in samples) else FEW_BLOCKS
