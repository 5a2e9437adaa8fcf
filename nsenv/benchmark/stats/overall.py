"""Statistics across envs, from regret relative to a reference agent's. Each env weighs the same."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nsenv.benchmark.stats.bootstrap import Pairs, Resampler, as_played, bootstrap
from nsenv.benchmark.stats.intervals import Estimate
from nsenv.benchmark.stats.runs import Runs
from nsenv.benchmark.stats.samples import Sample, why_no_interval
from nsenv.options import Array, UsageError, choice

REFERENCE = "center"
# Without a floor, no regret on one env would make the geometric mean 0 whatever happens elsewhere.
MIN_RATIO = 1e-9
_RATIO = ["ratio", "ratio_low", "ratio_high"]
_RANKING = [*_RATIO, "worst_ratio", "worst_env", "score", "low", "high"]


def interquartile_mean(tables: Sequence[Array]) -> Array:
    """Return the mean of the middle half of the runs. Each env's table is [resample, ...]."""
    values = np.concatenate([table.reshape(len(table), -1) for table in tables], axis=1)
    weights = np.concatenate([np.full(t[0].size, 1 / t[0].size / len(tables)) for t in tables])
    order = values.argsort(axis=1)
    inside = np.diff(weights[order].cumsum(axis=1).clip(0.25, 0.75), axis=1, prepend=0.25)
    return np.asarray(2 * (inside * np.take_along_axis(values, order, axis=1)).sum(axis=1))


class Overall:
    """The envs with `tag`, or all. `agents` have every run there, and `references` is by env."""

    def __init__(self, runs: Runs, tag: str | None = None, reference: str | None = None) -> None:
        if tag is not None:
            choice("tag", tag, runs.tags)
        if reference is not None:
            choice("reference", reference, runs.contenders)
        envs = [name for name, env in runs.envs.items() if tag is None or tag in env["tags"]]
        self.runs, self.envs = runs, envs
        self.samples = {
            (env, agent): Sample.of(runs, env, agent, seeds)
            for env in envs
            for agent in runs.contenders
            if len(seeds := runs.finished_seeds(env, agent)) == len(runs.envs[env]["seeds"])
        }
        complete = [a for a in runs.contenders if all((env, a) in self.samples for env in envs)]
        self.references: dict[str, str] = {}
        for env in envs:
            means = {agent: self.samples[env, agent].regrets.mean() for agent in complete}
            if means.get(reference or REFERENCE, 0) > 0:
                self.references[env] = reference or REFERENCE
            elif reference is not None:
                lack = f"no regret on {env}" if reference in complete else "missing runs"
                raise UsageError(f"{reference} cannot be the reference, since it has {lack}")
            elif max(means.values(), default=0) > 0:  # with no regret at all there is no scale
                self.references[env] = max(means, key=means.__getitem__)
        #: The envs where some agent beats the comparator. A ratio means nothing there.
        self.negative = [
            env
            for env in filter(runs.may_be_negative, envs)
            if any(self.samples[env, agent].regrets.mean() < 0 for agent in complete)
        ]
        self.complete = complete
        self.agents = complete if self.references and not self.negative else []

    def pairs(self, agent: str, other: str | None = None) -> Pairs:
        """Return on each env the samples of an agent and of another, by default the reference."""
        return [
            (self.samples[env, agent], self.samples[env, other or reference])
            for env, reference in self.references.items()
        ]

    def relative(self, agent: str, resample: Resampler = as_played) -> list[Array]:
        """Return on each env each run's regret over the reference's mean regret."""
        tables = []
        for ours, reference in self.pairs(agent):
            scale = resample(reference).mean(axis=(1, 2), keepdims=True)
            tables.append(resample(ours) / np.where(scale > 0, scale, reference.regrets.mean()))
        return tables

    def ratios(self, agent: str, resample: Resampler = as_played) -> Array:
        """Return the ratio of mean regrets, as [env, resample]."""
        means = [table.mean(axis=(1, 2)) for table in self.relative(agent, resample)]
        return np.asarray(np.maximum(means, MIN_RATIO))

    def ratio(self, agent: str) -> Estimate:
        """Return the geometric mean of the ratios. Its interval is found on the log scale."""
        if set(self.references.values()) == {agent}:
            return Estimate(1.0, 1.0, 1.0)
        logs = bootstrap(lambda r: np.log(self.ratios(agent, r)).mean(axis=0), self.pairs(agent))
        with np.errstate(over="ignore"):
            return Estimate(*np.exp(logs))

    def score(self, agent: str) -> Estimate:
        """Return the interquartile mean of 1 − relative regret (Agarwal and others, 2021)."""
        pairs = self.pairs(agent)
        return bootstrap(lambda r: 1 - interquartile_mean(self.relative(agent, r)), pairs)

    def why_no_interval(self, estimate: Estimate) -> str:
        return why_no_interval(estimate, [self.samples[pair] for pair in self.references.items()])

    @cached_property
    def ranking(self) -> pd.DataFrame:
        rows = {}
        for agent in self.agents:
            ratios, ratio, score = self.ratios(agent)[:, 0], self.ratio(agent), self.score(agent)
            worst = ratios.max(), list(self.references)[ratios.argmax()]
            rows[agent] = (*ratio, *worst, *score, self.why_no_interval(score))
        return self.ranked(rows, _RANKING)

    def ranked(self, rows: dict[str, tuple[Any, ...]], columns: list[str]) -> pd.DataFrame:
        """Sort rows that end in `why_no_interval` by ratio, and add the agents without one."""
        for agent in set(self.runs.contenders) - rows.keys():
            why = "some regret is negative" if self.negative else "no agent has regret"
            why = why if agent in self.complete else "missing runs"
            rows[agent] = (*[np.nan] * len(columns), why)
        listed = [(agent, *rows[agent]) for agent in self.runs.contenders]
        frame = pd.DataFrame(listed, columns=["agent", *columns, "why_no_interval"])
        frame.insert(1, "rank", frame["ratio"].rank(method="min").astype("Int64"))
        return frame.sort_values("rank", kind="stable", ignore_index=True)

    @cached_property
    def profiles(self) -> pd.DataFrame:
        tables = {agent: [1 - table for table in self.relative(agent)] for agent in self.agents}
        scores = [table.ravel() for each in tables.values() for table in each]
        levels = np.unique(np.quantile(np.concatenate([[0], *scores]), np.linspace(0, 1, 401)))
        rows = [
            (agent, level, np.mean([(table > level).mean() for table in each]))
            for agent, each in tables.items()
            for level in levels
        ]
        return pd.DataFrame(rows, columns=["agent", "score", "share"])


def skills(runs: Runs, reference: str | None = None) -> pd.DataFrame:
    """Rank the agents on the envs of each tag."""
    columns = ["tag", "envs", "agent", "rank", *_RATIO, "why_no_interval"]
    parts = []
    for tag in runs.tags:
        overall = Overall(runs, tag, reference)
        ratios = {agent: overall.ratio(agent) for agent in overall.agents}
        rows = {agent: (*ratio, overall.why_no_interval(ratio)) for agent, ratio in ratios.items()}
        parts.append(overall.ranked(rows, _RATIO).assign(tag=tag, envs=len(overall.envs)))
    return pd.concat(parts, ignore_index=True)[columns] if parts else pd.DataFrame(columns=columns)
