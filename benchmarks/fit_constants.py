"""Fit the tracker's constants, and measure what each of its mechanisms is worth.

    python benchmarks/fit_constants.py ablate|fit [--seeds 4] [--only NAME ...]

`ablate` switches one mechanism off at a time. One stays if its absence costs 2% in geometric mean
or 10% on some task. `fit` halves and doubles each constant in turn, and keeps a change that gains
2% and costs no task 25%. No task, table or seed here is one that the manual reports.
"""

import argparse
import itertools
import math
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pandas as pd
from scipy.signal import lfilter

import nsenv
from nsenv.benchmark.run.episode import play
from nsenv_agents.tracker.constants import Constants
from nsenv_agents.tracker.state import TrackerState

FIRST_SEED, ROUNDS, LEAST_GAIN, MOST_LOSS = 1000, 1500, 0.02, 0.25
UNTOLD = dict.fromkeys(["noise", "strong_convexity", "smoothness", "gradient_bound"])
PROBLEMS = [
    ("Quadratic", {}),
    ("Quadratic", {"condition": 8}),
    ("Quadratic", {"condition": 60}),
    ("Spline", {}),
    ("Pricing", {"band": 0.25}),
    ("Newsvendor", {}),
    ("Regression", {"loss": "logistic"}),
    ("Regression", {"loss": "huber"}),
    ("Portfolio", {}),
]
DRIFTS = [
    {"kind": "constant"},
    {"kind": "walk", "step": 0.005},
    {"kind": "sine", "period": 150},
    {"kind": "switch", "period": 300},
    {"kind": "decay"},
]
# The setting that switches each mechanism off.
MECHANISMS = {
    "jumps": {"prior_jumps": 1e-100},
    "count of jumps": {"jump_count": 0},
    "dropping of refuted jumps": {"least_jump_weight": 0},
    "restarting of starved filters": {"share": 0},
    "trends": {"trend_odds": 1e-100},
    "discount on outliers": {"outlier_fit": 1e-9},
    "trust in the stated noise": {"trusted_rounds": 1},
    "watch on zigzags": {"zigzag": 0},
    "guess from the smoothness": {"smoothness_share": 0},
    "common scale": {"scale_variance": 0},
    "entries off the diagonal": {"cross_variance": 0},
    "forgetting of the Hessian": {"forgetting": 0},
    "limit on surprises": {"most_surprise": math.inf},
    "sensitivity of trends": {"trend_sensitivity": 0},
    "caution": {"caution": 0},
    "damping": {"damping": 0},
    "projected steps": {"projected_steps": 0},
    "own steps": {"own_step_rate": 0},
    "limit on a step's promise": {"most_fall": math.inf},
    "retracing": {"retracing": 0},
    "wait before a dear move": {"persistence": 1e100},
    "ledger": {"ruinous_loss": 1e300, "ruinous_streak": math.inf},
    "rest after ruin": {"rest": 0},
    "trial of the model": {"least_travel": math.inf},
    "limit on faint echoes": {"faint_rounds": math.inf},
    "search for a delay": {"least_swing": math.inf},
}


class Varied(nsenv.CompiledAgent):
    """The tracker with some constants changed, told other facts than the env's if `told` says."""

    def __init__(self, changes, told):
        self.changes, self.told = changes, told

    def build(self, facts):
        return TrackerState(replace(facts, **self.told), Constants(**self.changes))


class Late(gym.ObservationWrapper):
    """Repeats the first feedback until the late one comes, so that nothing shows the delay."""

    def __init__(self, env, delay):
        super().__init__(env)
        self.delay = delay

    def reset(self, **options):
        self.past = []
        return self.env.reset(**options)

    def observation(self, observation):
        self.past.append(observation)
        return self.past[max(len(self.past) - 1 - self.delay, 0)]


def table(kind, dim, rng):
    """Return features of one kind, and a noisy linear target whose weights drift."""
    normal, common = rng.normal(size=(ROUNDS, dim)), rng.normal(size=(ROUNDS, 1))
    features = {
        "correlated": 0.3 * normal + common,
        "slow": lfilter([0.3], [1, -0.95], normal + common, axis=0),
        "cyclic": np.eye(dim)[np.arange(ROUNDS) % dim],
        "sparse": normal * (rng.random((ROUNDS, dim)) < 0.04),
        "badly scaled": (normal + 2 * rng.normal(size=dim)) * 10 ** rng.uniform(-2, 4, dim),
        "late": normal * 1e3 * (np.arange(ROUNDS)[:, None] > rng.integers(ROUNDS // 2, size=dim)),
        "absent": normal * 300 * (np.arange(ROUNDS)[:, None] > ROUNDS // 4),
        "spiked": normal * np.where(rng.random((ROUNDS, 1)) < 0.006, 60, 1),
        "heavy-tailed": np.exp(1.2 * normal),
    }[kind]
    weights = rng.normal(size=dim) + 0.01 * rng.normal(size=(ROUNDS, dim)).cumsum(axis=0)
    causes = normal if kind == "spiked" else features  # the spikes are errors of measurement
    signal = ((causes - causes.mean(0)) / causes.std(0) * weights).sum(1) / math.sqrt(dim)
    return pd.DataFrame(features).add_prefix("a").assign(y=signal + 1 + rng.normal(0, 0.3, ROUNDS))


def market(dim, rounds=6000):
    """Return a portfolio whose returns start calm and grow wild, with trends that last."""
    rng = np.random.default_rng(FIRST_SEED + dim)
    trends = np.repeat(rng.normal(0, 0.3, (6, dim)), rounds // 6, axis=0)
    volatility = np.geomspace(0.001, 0.01, rounds)[:, None]
    returns = volatility * (trends + rng.normal(size=(rounds, dim)))
    return gym.make("nsenv/Portfolio-v0", drift=returns, noise=0)


def tasks():
    """Yield each task's name, its env, the facts to tell instead, and whether seeds differ."""
    pairs = itertools.product(enumerate(PROBLEMS), enumerate(DRIFTS))
    for (i, (problem, options)), (j, drift) in pairs:
        dim, noise = (2, 3, 6, 4, 10)[(i + 2 * j) % 5], (0.05, 0.2, 0.4, 1)[(i + j) % 4]
        noise *= 0.05 if problem == "Portfolio" else 1
        env = gym.make(
            f"nsenv/{problem}-v0", dim=dim, noise=noise, drift=drift, horizon=ROUNDS, **options
        )
        yield " ".join(map(str, [problem, *options.values(), drift["kind"]])), env, {}, True
    quadratic = {
        "heavy-tailed noise": {"dim": 8, "noise_kind": {"kind": "student-t", "df": 2.5}},
        "no noise": {"noise": 0, "condition": 10},
        "fast wave": {"noise": 0.03, "condition": 9, "drift": {"kind": "sine", "period": 7}},
        "many jumps": {"dim": 1, "horizon": 8000, "drift": {"kind": "switch", "period": 250}},
        "dear moves": {
            "drift": "sine",
            "movement_cost": 150,
            "movement_norm": 1,
            "comparator": "minimum",
        },
        "clear jumps": {
            "dim": 3,
            "noise": 0.2,
            "horizon": 8000,
            "drift": {"kind": "switch", "period": 30},
        },
        "frequent jumps": {"noise": 0.4, "drift": {"kind": "switch", "period": 40}},
    }
    for name, options in quadratic.items():
        yield name, gym.make("nsenv/Quadratic-v0", **options), {}, True
    yield "noise not stated", gym.make("nsenv/Quadratic-v0", dim=1), {"noise": None}, True
    wave = gym.make("nsenv/Quadratic-v0", dim=3, noise=0.2, drift={"kind": "sine", "period": 150})
    yield "nothing stated", wave, UNTOLD, True
    for dim in (3, 6):
        yield f"growing market, d = {dim}", market(dim), UNTOLD, False
    yield "delay not stated", Late(gym.make("nsenv/Quadratic-v0", horizon=300), 7), {}, True
    rng = np.random.default_rng(FIRST_SEED)
    kinds = ["correlated", "slow", "cyclic", "sparse", "badly scaled", "heavy-tailed"]
    kinds += ["late", "spiked", "absent"]
    for kind, (dim, standardize) in itertools.product(kinds, [(5, False), (14, True), (44, False)]):
        rows = table(kind, dim, rng)
        options = {"target": "y", "columns": list(rows)[:-1], "standardize": standardize}
        env = gym.make("nsenv/Regression-v0", data=rows, **options)
        yield f"{kind} table, d = {dim}", env, {}, False


TASKS = list(tasks())


def regrets(changes, seeds):
    def mean(env, told, is_random):
        agent = Varied(changes, told)
        return np.mean([play(agent, env, seed).regret for seed in (seeds if is_random else [0])])

    return np.array([mean(*task[1:]) for task in TASKS])


def report(label, ratios):
    mean, worst = np.exp(np.log(ratios).mean()), ratios.argmax()
    print(f"| {label} | {mean:.3f} | {ratios[worst]:.2f}, {TASKS[worst][0]} |", flush=True)
    return mean


def ablate(seeds, only):
    usual = regrets({}, seeds)
    for name in only or MECHANISMS:
        report(f"no {name}", regrets(MECHANISMS[name], seeds) / usual)


def fit(seeds, only):
    kept, best = {}, regrets({}, seeds)
    for name in only or Constants.__annotations__:
        for value in (getattr(Constants(), name) / 2, getattr(Constants(), name) * 2):
            tried = regrets(kept | {name: value}, seeds)
            mean = report(f"{name} = {value:g}", tried / best)
            if mean < 1 - LEAST_GAIN and max(tried / best) < 1 + MOST_LOSS:
                kept, best = kept | {name: value}, tried
    print("\nChange:", kept or "nothing")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("job", choices=["ablate", "fit"])
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--only", nargs="+", default=[])
    given = parser.parse_args()
    print("| setting | regret over the usual | worst task |\n|---|--:|---|")
    job = {"ablate": ablate, "fit": fit}[given.job]
    job(range(FIRST_SEED, FIRST_SEED + given.seeds), given.only)
