"""How often the 95% intervals cover the truth, on real regrets.

    python benchmarks/interval_coverage.py [seeds] [tables]

`seeds` draws seeds from a large pool on the quick suite, whose value counts as the truth. `tables`
replays simulated demand in the newsvendor, and the truth is the value over all the tables drawn.
"""

import sys
from itertools import combinations

import gymnasium as gym
import numpy as np
import pandas as pd
from scipy.signal import lfilter

import nsenv
from nsenv.benchmark.seeds import DEFAULT_SEEDS
from nsenv.benchmark.stats.intervals import t_quantile
from nsenv.benchmark.stats.overall import Overall
from nsenv.benchmark.stats.samples import Sample
from nsenv.benchmark.suites import load_suite

POOL, TRIALS, TABLES = 2000, 1000, 200
AGENTS = ["center", "ogd", "restarted-ogd", "tracker"]
DEMANDS = [
    *({"rows": n, "rho": rho} for n in (100, 365, 2000) for rho in (0, 0.5, 0.8, 0.9, 0.97, 0.99)),
    {"rows": 365, "rho": 0.5, "weekly": 30},
    {"rows": 365, "rho": 0.97, "weekly": 30},
    {"rows": 365, "rho": 0.97, "weekly": 70},
    {"rows": 730, "rho": 0.5, "yearly": 30},
    {"rows": 365, "rho": 0.5, "trend": 20},
    {"rows": 365, "rho": 0.5, "trend": 60},
]


def covers(estimate, truth):
    return estimate.low <= truth <= estimate.high


def mean_coverage(ours, theirs, rng):
    """Return the coverage of our interval and of Student's, for the mean of ours − theirs."""
    truth, hits = (ours - theirs).mean(), []
    for picks in rng.integers(POOL, size=(TRIALS, DEFAULT_SEEDS)):
        one, other = (Sample(pool[None, picks]) for pool in (ours, theirs))
        units = ours[picks] - theirs[picks]
        student = t_quantile(len(units)) * units.std(ddof=1) / np.sqrt(len(units))
        hits.append((covers(one.estimate(other), truth), abs(units.mean() - truth) <= student))
    return np.mean(hits, axis=0)


def overall_coverage(pool, statistic, rng, seeds=DEFAULT_SEEDS, trials=100):
    """`statistic` returns a frame of a value and its two ends."""
    kept = {pairing: list(records.values()) for pairing, records in pool.records.items()}
    envs = [{**env, "seeds": list(range(seeds))} for env in pool.envs.values()]
    truth, hits = statistic(pool).iloc[:, 0], []
    for picks in rng.integers(POOL, size=(trials, seeds)):
        records = {pairing: dict(enumerate(kept[pairing][i] for i in picks)) for pairing in kept}
        found = statistic(nsenv.Results(envs, list(pool.agents.values()), records, []))
        hits.append(truth.between(*found.loc[truth.index].to_numpy().T[1:]))
    return np.mean(hits, axis=0)


def ratios(results):
    overall = Overall(results)
    return pd.DataFrame([overall.ratio(agent) for agent in overall.agents if agent != "center"])


def scores(results):
    overall = Overall(results)
    return pd.DataFrame(map(overall.score, overall.agents))


def wins(results):
    return results.improvement().set_index(["agent", "over"])[["probability", "low", "high"]]


def show(name, coverages):
    print(f"| {name} | {np.mean(coverages):.1%} | {np.min(coverages):.1%} |")


def over_seeds(rng):
    pool = load_suite("quick-v1").run(seeds=POOL)
    regrets = {
        pair: rows.to_numpy() for pair, rows in pool.episodes.groupby(["env", "agent"]).regret
    }
    means = np.array([mean_coverage(ours, 0 * ours, rng) for ours in regrets.values()])
    print("| interval | mean over agents and envs | lowest |\n|---|--:|--:|")
    show("mean regret", means[:, 0])
    show("the same by Student's t alone", means[:, 1])
    pairs = [
        (ours, regrets[env, "tracker"]) for (env, a), ours in regrets.items() if a != "tracker"
    ]
    show("paired difference", [mean_coverage(*pair, rng)[0] for pair in pairs])
    for seeds in (DEFAULT_SEEDS, 5):
        show(f"regret ratio, {seeds} seeds", overall_coverage(pool, ratios, rng, seeds, 400))
    show("score", overall_coverage(pool, scores, rng))
    show("probability of improvement", overall_coverage(pool, wins, rng))


def newsvendor(rng, rows, rho, weekly=0, yearly=0, trend=0):
    """Demand is 100, plus AR(1) with a standard deviation of 20, two sines and a line."""
    day, shocks = np.arange(rows), rng.normal(0, 20, rows)
    shocks[1:] *= np.sqrt(1 - rho**2)
    demand = 100 + lfilter([1], [1, -rho], shocks) + trend * (day / rows - 0.5)
    demand += weekly * np.sin(2 * np.pi * day / 7) + yearly * np.sin(2 * np.pi * day / 365)
    data = pd.DataFrame({"demand": demand.clip(0, 200)})
    return gym.make("nsenv/Newsvendor-v0", data=data, bounds=(0, 200))


def over_tables(rng):
    print("| demand | differences shown | means | differences | ratios | lowest |")
    print("|---|--:|--:|--:|--:|--:|")
    for demand in DEMANDS:
        envs = {str(i): newsvendor(rng, **demand) for i in range(TABLES)}
        pool, found = nsenv.compare(AGENTS, envs, seeds=1), []
        for env in pool.envs.values():
            alone = nsenv.Results([env], list(pool.agents.values()), pool.records, [])
            overall = Overall(alone)
            samples = list(overall.samples.values())
            estimates = [sample.estimate() for sample in samples]
            estimates += [one.estimate(other) for one, other in combinations(samples, 2)]
            found.append(estimates + [overall.ratio(agent) for agent in AGENTS[1:]])
        values, low, high = np.array(found).T
        truth = values.mean(axis=1, keepdims=True)
        truth[-3:] = truth[1:4] / truth[0]
        shown, hits = np.isfinite(low).sum(axis=1), ((low <= truth) & (truth <= high)).sum(axis=1)
        kinds = slice(4), slice(4, -3), slice(-3, None)
        cells = [share(shown[kinds[1]].mean(), TABLES)]
        cells += [share(hits[kind].sum(), shown[kind].sum()) for kind in kinds]
        often = [hit / count for hit, count in zip(hits, shown, strict=True) if count >= 30]
        cells.append(share(min(often, default=0), bool(often)))
        print(f"| {', '.join(f'{k} {v}' for k, v in demand.items())} | {' | '.join(cells)} |")


def share(hits, shown):
    return f"{hits / shown:.1%}" if shown else "–"


if __name__ == "__main__":
    for part in sys.argv[1:] or ["seeds", "tables"]:
        {"seeds": over_seeds, "tables": over_tables}[part](np.random.default_rng(0))
