"""Fit the constants of svr or of the value tracker, and measure what each mechanism is worth.

    python benchmarks/value_constants.py svr|tracker ablate|fit [--seeds 8] [--only NAME ...]

`ablate` switches one mechanism off at a time. One stays if its absence costs 2% in geometric mean
or 10% on some task. For svr, `fit` halves and doubles each constant in turn, and keeps a change
that gains 3%, which is about what chance can do, and costs no task 10%. The tracker is quick enough
for a stochastic descent on all its constants at once, in which a task weighs more while the tracker
loses to `center` on it. No task or seed here is reported.
"""

import argparse
from itertools import product

import gymnasium as gym
import numpy as np
from scipy.special import expit

import nsenv
from nsenv.benchmark.run.episode import play
from nsenv_agents.svr import agent, alarm, calibration, fitting
from nsenv_agents.value.tracker import ValueTrackerState
from nsenv_agents.value.tracker.constants import Constants

FIRST_SEED, LEAST_GAIN, MOST_LOSS = 6000, 0.03, 0.1
JITTER, RATE = 0.16, 0.004  # of the constants' logarithms, in the descent


def walk(step):
    return {"kind": "walk", "step": step}


def switch(**options):
    return {"kind": "switch", **options}


def bowl(**options):
    return "Quadratic", options


SWITCH = {"kind": "switch", "period": 330}
MOVING = {"movement_cost": 15, "comparator": "minimum"}
BURST = {"kind": "walk", "step": 0.02, "windows": [(4000, 5000)]}
BY_VALUE = {
    "walk": ("Quadratic", {"dim": 3, "noise": 0.05, "drift": walk(0.006)}),
    "switch": ("Quadratic", {"noise": 0.05, "drift": SWITCH}),
    "ball": ("Quadratic", {"noise": 0.2, "domain": "ball", "drift": walk(0.001)}),
    "condition": ("Quadratic", {"noise": 0.2, "condition": 30, "drift": walk(0.005)}),
    "still": ("Quadratic", {"noise": 0.2, "drift": "constant", "horizon": 4000}),
    "pricing": ("Pricing", {"dim": 2, "noise": 0.03}),
    "newsvendor": ("Newsvendor", {"dim": 2, "noise": 0.1, "drift": walk(0.003)}),
}
BY_GRADIENT = {
    "walk": ("Quadratic", {"dim": 12, "noise": 0.5, "drift": walk(0.004)}),
    "switch": ("Quadratic", {"dim": 3, "noise": 0.15, "drift": SWITCH}),
    "condition": ("Quadratic", {"dim": 4, "condition": 30, "drift": walk(0.005)}),
    "wide condition": ("Quadratic", {"dim": 12, "condition": 30, "drift": walk(0.003)}),
    "logistic": ("Regression", {"dim": 3, "loss": "logistic", "noise": 0.1}),
    "newsvendor": ("Newsvendor", {"dim": 2, "drift": walk(0.003)}),
    "noiseless": ("Newsvendor", {"noise": 0, "drift": "constant", "horizon": 500}),
}
# svr's tasks, and those that need what only the tracker has.
FOR_TRACKER = {
    **BY_VALUE,
    "wave": ("Quadratic", {"noise": 0.07, "drift": {"kind": "sine", "period": 700}}),
    "wide": ("Quadratic", {"dim": 12, "noise": 0.15, "drift": walk(0.002), "horizon": 3000}),
    "wide wave": ("Quadratic", {"dim": 60, "drift": {"kind": "sine", "period": 400}}),
    "loud": ("Quadratic", {"dim": 10, "noise": 1.0, "domain": "ball"}),
    "near": ("Quadratic", {"dim": 15, "drift": {"kind": "ou", "rho": 0.997}}),
    "spline": ("Spline", {"dim": 1, "batch": 100}),
    "portfolio": ("Portfolio", {"dim": 3, "noise": 0.005}),
    "burst": ("Quadratic", {"noise": 0.05, "drift": BURST, "horizon": 8000}),
    "kinks": ("Newsvendor", {"noise": 0.02, "drift": BURST, "horizon": 8000}),
    "late": ("Quadratic", {"noise": 0.1, "condition": 4, "delay": 60}),
    "unbounded": ("Regression", {"dim": 4, "loss": "huber", "delta": 0.1, "noise": 0.01}),
    "moving": ("Quadratic", {"noise": 0.05, "movement_cost": 20, "comparator": "minimum"}),
    "level": ("Pricing", {"dim": 5, "noise": 0.015, "horizon": 2000}),
    "quiet": bowl(noise=0.002, drift=walk(0.001)),
    "fast": bowl(dim=1, noise=0.03, drift=walk(0.05)),
    "trend": bowl(dim=4, noise=0.05, drift="trend", horizon=2000),
    "short": bowl(dim=3, noise=0.25, drift="decay", horizon=700),
    "regression": ("Regression", {"dim": 3, "noise": 0.2}),
    "wide condition": bowl(dim=10, noise=0.1, condition=8, horizon=2000),
    "wide walk": bowl(dim=70, noise=0.2),
    "wide switch": bowl(dim=30, noise=0.1, drift=switch(period=450), horizon=1500),
    "wide spline": ("Spline", {"dim": 40}),
    "three prices": ("Pricing", {"dim": 3}),
    "three walks": bowl(dim=3),
    "far": bowl(dim=3, noise=0.4, drift={"kind": "constant", "start": 0.7}),
    "unstated": bowl(noise=0.1, condition=3, drift=walk(0.005), horizon=2000),
    "unstated wave": bowl(dim=3, noise=0.01, drift={"kind": "sine", "period": 1500}, horizon=1500),
    "long walk": bowl(noise=0.12, drift=walk(0.013), horizon=2500),
    "long crawl": bowl(dim=3, noise=0.08, drift=walk(0.002), horizon=4000),
    "long switch": bowl(dim=3, noise=0.12, drift=switch(rate=0.0012), horizon=3500),
    "long and loud": bowl(dim=3, noise=0.55, drift=walk(0.004), horizon=3500),
    "long condition": bowl(noise=0.07, condition=7, axes="random", drift=walk(0.002), horizon=2500),
    "long spline": ("Spline", {"dim": 3, "noise": 0.07, "horizon": 2500}),
    "long pricing": ("Pricing", {"noise": 0.12, "horizon": 3500}),
    "long moving": bowl(noise=0.12, drift=walk(0.003), horizon=2500, **MOVING),
    "band": ("Pricing", {"dim": 3, "band": 0.6}),
    "wide band": ("Pricing", {"dim": 40, "band": 0.6}),
    "tight": bowl(dim=3, drift={"kind": "ou", "rho": 0.985}),
    "wide and tight": bowl(dim=40, drift={"kind": "ou", "rho": 0.985}),
    "loud and near": bowl(dim=3, noise=1.2, drift="ou"),
    "very wide wave": bowl(dim=220, noise=0.1, drift="sine"),
    "wide context": bowl(dim=40, drift="contextual"),
    "quiet context": bowl(dim=60, noise=0.1, drift="contextual"),
}
# Tasks on which the center is hard to beat, with what losing to it weighs.
HARD_DRIFTS = {"ou": 8, "trend": 3, "sine": 1.5, "switch": 1.5, "regimes": 1.5, "contextual": 0.3}
NEAR_CENTER = [
    (bowl(dim=dim, noise=noise, drift=drift), share * weight)
    for (drift, weight), (dim, noise, share) in product(
        HARD_DRIFTS.items(),
        [
            *[(dim, 0.3, 1) for dim in (1, 3, 40)],
            *[(dim, 0.3, 0.5) for dim in (12, 130, 330)],
            *[(dim, 0.6, 0.1) for dim in (1, 3, 40)],
            (220, 0.1, 0.3),
        ],
    )
] + [
    ((problem, {"dim": dim, "drift": drift}), 0.3)
    for problem, drift, dim in product(("Pricing", "Regression"), ("ou", "regimes"), (3, 40))
]
# Each mechanism, with the setting that switches it off.
SVR_MECHANISMS = {
    "alarm": (alarm, "_THRESHOLD", np.inf),
    "lower sensitivity to gradients": (agent, "_GRADIENT_SENSITIVITY", 1.0),
    "damping": (agent.SVRSurrogate, "_damped", lambda self, move, reading: move),
    "long blocks": (agent, "_LONGEST_BLOCK", 1),
    "wide probes after a jump": (agent, "_FRESH_WINDOW", np.inf),
    "quadratic kernel": (agent, "_FEW_DIMENSIONS", 0),
    "cautious curvature": (calibration, "_CAUTION", 0.0),
    "least curvature": (calibration, "_LONGEST_STEP", np.inf),
    "choice of window": (calibration, "_WINDOWS", np.array([64.0])),
    "prior on the window": (calibration, "_PRIOR_WIDTH", np.inf),
    "least prior": (fitting, "_LEAST_PRIOR", 1e-3),
    "first guess": (fitting, "_FIRST_GUESS_SD", np.inf),
}
SVR_CONSTANTS = {
    agent: ["_VALUE_PROBE", "_GRADIENT_PROBE", "_FRESH_WINDOW", "_GRADIENT_SENSITIVITY"],
    alarm: ["_ALLOWANCE", "_THRESHOLD", "_LEVEL_SPAN", "_SPREAD_SPAN"],
    calibration: ["_USUAL_WINDOW", "_PRIOR_WIDTH", "_PRIOR_SHARE", "_NOISE_BLOCKS", "_CAUTION"],
    fitting: ["_LEAST_PRIOR", "_FIRST_GUESS_SD"],
}
TRACKER = Constants()
TRACKER_MECHANISMS = {
    mechanism: (TRACKER, name, value)
    for mechanism, (name, value) in {
        "pull to the center": ("spreads", np.where(TRACKER.spreads > 0.3, 100, TRACKER.spreads)),
        "trends": ("speeds", 0 * TRACKER.speeds),
        "hypotheses near the center": (
            "first_odds",
            TRACKER.first_odds * (TRACKER.first_spreads > 0.17),
        ),
        "change of hypothesis": ("change_rates", 1e-9 * TRACKER.change_rates),
        "leeway from the gradient bound": ("least_leeway", 1.0),
        "full Hessian": ("widest_block", 1),
        "drift of the Hessian": ("curvature_drift", 0.0),
        "cautious curvature": ("caution", 0.0),
        "limit on a pair": ("haste", 1e9),
        "holding": ("holding", 0.0),
        "rest under loud noise": ("least_episode", 0.0),
        "limit on credit": ("advance", 1e9),
        "waiting for a clear lead": ("doubtful_lead", 0.0),
        "audit": ("audit_period", 0),
        "noise from heights": ("noise_from_heights", 0.0),
        "fresh start on louder noise": ("surprise", np.inf),
        "widening by the height": ("widening", 0.0),
        "distrust of a drifting level": ("level_distrust", 0.0),
        "alarm": ("threshold", np.inf),
    }.items()
}
NOT_FITTED = "widest_block", "audit_period", "least_episode"


class ValueTracker(nsenv.CompiledAgent):
    """It keeps its state while the facts stay, since making one takes longer than an episode."""

    def __init__(self, task="", constants=TRACKER):
        self.is_told, self.constants, self.built_for = "unstated" not in task, constants, None

    def build(self, facts):
        facts = facts.without_oracle()
        if not self.is_told:
            facts = nsenv.Facts(facts.domain, "value", facts.horizon)
        if facts != self.built_for:
            self.built_for, self.built = facts, ValueTrackerState(facts, constants=self.constants)
        return self.built


def make(task, feedback="value"):
    return gym.make(f"nsenv/{task[0]}-v0", feedback=feedback, **task[1])


def mean_regret(agent, env, seeds):
    return np.mean([play(agent, env, seed).regret for seed in seeds])


def descend(samples, only):
    """Follow two-sided random differences of the regret, each on one task and fresh seeds."""
    fitted = only or [name for name in Constants.__annotations__ if name not in NOT_FITTED]
    start = [np.asarray(getattr(TRACKER, name)) for name in fitted]
    ends, center = np.cumsum([one.size for one in start]), nsenv.make_agent("center")

    def constants(logs):
        factors = zip(fitted, start, np.split(np.exp(logs), ends[:-1]), strict=True)
        return Constants(**{name: one * by.reshape(one.shape) for name, one, by in factors})

    names = [*FOR_TRACKER, *[""] * len(NEAR_CENTER)]
    envs = [make(task) for task in [*FOR_TRACKER.values(), *(task for task, _ in NEAR_CENTER)]]
    usual = np.array([3.5 if name.startswith("long") else 1 if name else 0.12 for name in names])
    penalties = np.array([0] * len(FOR_TRACKER) + [weight for _, weight in NEAR_CENTER])
    seeds = range(FIRST_SEED, FIRST_SEED + 30)
    sizes = [mean_regret(ValueTracker(n), env, seeds) for n, env in zip(names, envs, strict=True)]
    ours, centers = np.array(sizes), np.array([mean_regret(center, env, seeds) for env in envs])
    rng, logs, late = np.random.default_rng(0), np.zeros(ends[-1]), []
    for sample in range(samples):
        weights = usual + penalties * expit((ours / centers - 0.98) / 0.015)
        task, jitter = rng.choice(len(envs), p=weights / weights.sum()), rng.normal(size=logs.size)
        env, first = envs[task], 100_000 + 10 * sample
        seeds = range(first, first + (3 if env.action_space.shape[0] < 10 else 1))
        up, down = (
            mean_regret(ValueTracker(names[task], constants(logs + side * jitter)), env, seeds)
            for side in (JITTER, -JITTER)
        )
        if penalties[task]:
            ours[task] += 0.02 * ((up + down) / 2 - ours[task])
            centers[task] += 0.02 * (mean_regret(center, env, seeds) - centers[task])
        slope = np.clip((up - down) / sizes[task], -1.5, 1.5) / (2 * JITTER)
        logs = logs - RATE * (1 - 0.7 * sample / samples) * slope * jitter
        if sample >= 0.6 * samples:
            late.append(logs)
    found = constants(np.mean(late, axis=0))
    for name in fitted:
        print(name, *(f"{one:.2g}" for one in np.ravel(getattr(found, name))))


class Study:
    """`subject` makes the agent for a task of the given name."""

    def __init__(self, subject, tasks, seeds):
        self.subject, self.seeds = subject, range(FIRST_SEED, FIRST_SEED + seeds)
        self.envs = {
            f"{name} ({feedback})": make(task, feedback)
            for feedback in tasks
            for name, task in tasks[feedback].items()
        }

    def regrets(self, settings):
        """Return each task's mean regret under settings of the form (holder, name, value)."""
        before = [(holder, name, getattr(holder, name)) for holder, name, _ in settings]
        for setting in settings:
            setattr(*setting)
        found = [mean_regret(self.subject(n), env, self.seeds) for n, env in self.envs.items()]
        for setting in before:
            setattr(*setting)
        return np.array(found)

    def is_gain(self, label, ratios):
        mean, worst = np.exp(np.log(ratios).mean()), list(self.envs)[ratios.argmax()]
        print(f"| {label} | {mean:.2f} | {ratios.max():.2f}, {worst} |", flush=True)
        return mean < 1 - LEAST_GAIN and ratios.max() < 1 + MOST_LOSS

    def ablate(self, mechanisms, only):
        usual = self.regrets([])
        for name in only or mechanisms:
            self.is_gain(f"no {name}", self.regrets([mechanisms[name]]) / usual)

    def fit(self, constants, only):
        kept, best = [], self.regrets([])
        for holder, names in constants.items():
            for name in [name for name in names if not only or name in only]:
                for value in (getattr(holder, name) / 2, getattr(holder, name) * 2):
                    tried = self.regrets([*kept, (holder, name, value)])
                    if self.is_gain(f"{name} = {value:g}", tried / best):
                        kept, best = [*kept, (holder, name, value)], tried
        print("\nChange:", {name: value for _, name, value in kept} or "nothing")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("agent", choices=["svr", "tracker"])
    parser.add_argument("job", choices=["ablate", "fit"])
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--only", nargs="+", default=[])
    parser.add_argument("--samples", type=int, default=50_000, help="of the tracker's fit")
    given = parser.parse_args()
    if given.agent == "svr":
        tasks = {"value": BY_VALUE, "gradient": BY_GRADIENT}
        study, mechanisms = (
            Study(lambda _: agent.SVRSurrogate(), tasks, given.seeds),
            SVR_MECHANISMS,
        )
    elif given.job == "fit":
        return descend(given.samples, given.only)
    else:
        study = Study(ValueTracker, {"value": FOR_TRACKER}, given.seeds)
        mechanisms = TRACKER_MECHANISMS
    print("| setting | regret over the usual | worst task |\n|---|--:|---|")
    if given.job == "ablate":
        study.ablate(mechanisms, given.only)
    else:
        study.fit(SVR_CONSTANTS, given.only)


if __name__ == "__main__":
    main()
