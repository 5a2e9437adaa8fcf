"""What a comparison found. Each method imports its own code, so that playing loads no pandas."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from nsenv.benchmark.stats.runs import Runs

if TYPE_CHECKING:
    from pandas import DataFrame


class Results(Runs):
    """Episodes, and statistics on them as DataFrames. Print it for the ranked tables.

    `nsenv.compare` and `nsenv.load_results` return one. `envs` and `agents` describe each by name,
    `records` and `faults` hold what `episodes` and `failures` show, and `reused` counts the
    episodes that came from the results folder. Every interval is a 95% interval, by the methods of
    docs/statistics.md. Where none can be given its ends are NaN, and the column `why_no_interval`
    has the reason.

    >>> import nsenv
    >>> results = nsenv.compare(["center", "ogd"], "nsenv/Quadratic-v0", seeds=10)
    >>> results.summary()[["agent", "rank", "seeds"]]
        agent  rank  seeds
    0     ogd     1     10
    1  center     2     10
    >>> results.ranking(reference="ogd").query("ratio_low > 1").agent.tolist()
    ['center']
    """

    reused = 0

    @cached_property
    def episodes(self) -> DataFrame:
        """One row for each episode.

        - `env`, `agent`, `seed`: which episode it is.
        - `regret`, `loss`: dynamic regret and loss, summed over the `rounds` rounds played.
        - `static_regret`: on a replayed table or on request, regret against the best single point.
        - `informed`: the agent was told more than a baseline is, such as the variation.
        - `dim`, `horizon`, `feedback`: the env's.
        - `budget`, `p`, `q`: the declared budget, a mean per round; with none, NaN, ∞ and 1.
        - `variation`: the Var_{p,q} spent. NaN if there is no budget and it would take sampling.
        - `variation_estimated`: that variation came from sampling.
        - `bounds_from_data`: a replayed table's domain was derived from its values.
        - `replicate`, `training_seed`, `training_steps`: a learner's training run.
        - `seconds_per_step`: wall-clock time of a round, with the env's share but not its reset.
        - `recovery_rounds`: rounds until the loss above the minimum, averaged over the episode's
          jumps, is a tenth of what they made it; at most the median time between them. A jump is a
          change of ten times the mean. Tables and sampled variations have none.
        - `drawn.*`, `tuned.*`: the options that were drawn for the episode, or chosen by `tune`.

        Whatever `compare` was asked to `measure` is a column too.
        """
        from nsenv.benchmark.stats.frames import episodes

        return episodes(self)

    @cached_property
    def curves(self) -> DataFrame:
        """`cumulative_regret` after `round` rounds, at up to 1,000 points of each episode."""
        from nsenv.benchmark.stats.frames import curves

        return curves(self)

    @cached_property
    def failures(self) -> DataFrame:
        """The runs that gave no result: `env`, `agent`, `seed`, `status` and `cause`."""
        from nsenv.benchmark.stats.frames import failures

        return failures(self)

    def summary(self) -> DataFrame:
        """Rank the agents on each env by mean `regret`, whose interval is `low` to `high`.

        An agent with a missing run has no `rank` there, and its `status` says why.
        """
        from nsenv.benchmark.stats.frames import summary

        return summary(self)

    def differences(self, baseline: str | None = None) -> DataFrame:
        """Return each agent's regret minus that of `baseline`, by default each env's best.

        The `difference` is taken seed by seed, and its interval is `low` to `high`.
        """
        from nsenv.benchmark.stats.frames import differences

        return differences(self, baseline)

    def ranking(self, tag: str | None = None, reference: str | None = None) -> DataFrame:
        """Rank the agents across all envs, or those with `tag`, by regret relative to `reference`.

        - `ratio`: the geometric mean over envs of mean regret / the reference's mean regret.
          Lower is better, and it sets `rank`. Its interval is `ratio_low` to `ratio_high`.
        - `worst_ratio`, `worst_env`: the largest of those ratios, and where it arose.
        - `score`: the interquartile mean over runs of 1 − regret / the reference's mean regret
          (Agarwal and others, 2021). Its interval is `low` to `high`.

        The default reference is `center`, or an env's worst agent where `center` cannot serve.
        An agent with a missing run has no rank.
        """
        from nsenv.benchmark.stats.overall import Overall

        return Overall(self, tag, reference).ranking

    def skills(self, reference: str | None = None) -> DataFrame:
        """Return the `rank` and `ratio` of `ranking` for each `tag`, which has `envs` envs."""
        from nsenv.benchmark.stats.overall import skills

        return skills(self, reference)

    def slopes(self) -> DataFrame:
        """Return, for each sweep of an `option`, the power of it with which mean regret grows.

        The `slope` is fitted on log-log axes to the `values` positive values at which the agent has
        every run. Its interval, `low` to `high`, allows for chance but not for a curve that bends.
        """
        from nsenv.benchmark.stats.slopes import slopes

        return slopes(self)

    def recovery(self) -> DataFrame:
        """Return the mean `recovery_rounds` as `rounds`, on each env that has jumps."""
        from nsenv.benchmark.stats.recovery import recovery

        return recovery(self)

    def improvement(self) -> DataFrame:
        """Return the `probability` that `agent` has less regret than `over` on one env and seed.

        Each env weighs the same, and a tie counts half. The interval is `low` to `high`.
        """
        from nsenv.benchmark.stats.improvement import improvement
        from nsenv.benchmark.stats.overall import Overall

        return improvement(Overall(self))

    def profiles(self) -> DataFrame:
        """Return the `share` of each agent's runs whose score exceeds `score`."""
        from nsenv.benchmark.stats.overall import Overall

        return Overall(self).profiles

    def report(self, folder: str | os.PathLike[str]) -> Path:
        """Write report.html, which needs no other file, into `folder` and return its path.

        Beside it, tables/ gets CSV files, results.md and results.tex, and figures/ gets PDFs.
        """
        from nsenv.benchmark.report.page import write_report

        return write_report(self, Path(folder))

    def __repr__(self) -> str:
        from nsenv.benchmark.report.across import overall_table, slope_tables
        from nsenv.benchmark.report.exports import as_text
        from nsenv.benchmark.report.tables import env_tables
        from nsenv.benchmark.stats.overall import Overall

        across = [overall_table(Overall(self))] if len(self.envs) > 1 else []
        return as_text(env_tables(self) + across + slope_tables(self.slopes()))
