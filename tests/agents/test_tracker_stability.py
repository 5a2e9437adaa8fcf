"""The tracker does not diverge on awkward features or late feedback."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import nsenv
from nsenv.benchmark.run.episode import play
from nsenv_agents import Center, Tracker

ROWS = 1200
FEATURES = {
    "correlated": lambda z, rng: 0.2 * z + rng.normal(size=(ROWS, 1)),
    "slow": lambda z, rng: lfilter([0.2], [1, -0.97], z, axis=0),
    "cyclic": lambda z, rng: np.eye(z.shape[1])[np.arange(ROWS) % z.shape[1]],
    "categorical": lambda z, rng: np.eye(z.shape[1])[z.argmax(axis=1)],
    "sparse": lambda z, rng: z * (rng.random(z.shape) < 0.05),
    "badly scaled": lambda z, rng: (z + 1) * np.geomspace(1e-3, 1e6, z.shape[1]),
    "late": lambda z, rng: 1e3 * z * (np.arange(ROWS) > ROWS // 3)[:, None],
    "heavy-tailed": lambda z, rng: np.exp(z),
}


class Told(Tracker):
    def __init__(self, **facts):
        self.told = facts

    def build(self, facts):
        return super().build(replace(facts, **self.told))


class Late(gym.ObservationWrapper):
    """Repeats the first feedback until the late one comes, so that no zeros show the delay."""

    def __init__(self, env, delay):
        super().__init__(env)
        self.delay = delay

    def reset(self, **options):
        self.past = []
        return self.env.reset(**options)

    def observation(self, observation):
        self.past.append(observation)
        return self.past[max(len(self.past) - 1 - self.delay, 0)]


def make(problem="Quadratic", **options):
    return gym.make(f"nsenv/{problem}-v0", **options)


def regret(agent, env, seeds=1):
    return np.mean([play(agent, env, seed).regret for seed in range(seeds)])


def regression(kind, dim, **options):
    rng = np.random.default_rng(dim)
    features = FEATURES[kind](rng.normal(size=(ROWS, dim)), rng)
    signal = (features - features.mean(0)) / features.std(0) @ rng.normal(size=dim) / dim**0.5
    rows = pd.DataFrame(features).add_prefix("a").assign(y=50 * rng.normal(signal + 1, 0.3))
    return make("Regression", data=rows, target="y", columns=list(rows)[:-1], **options)


@pytest.mark.parametrize("kind", FEATURES)
@pytest.mark.parametrize("dim", [6, 40])
@pytest.mark.parametrize("standardize", [True, False])
def test_it_learns_from_awkward_features(kind, dim, standardize):
    env = regression(kind, dim, standardize=standardize)
    assert regret(Tracker(), env) < 0.8 * regret(Center(), env)


@pytest.mark.parametrize("kind", ["cyclic", "slow", "heavy-tailed"])
def test_it_hands_over_when_the_facts_make_rows_look_alike(kind):
    env = regression(kind, 40)
    assert regret(Told(noise=1.0, smoothness=100.0), env) < regret(Center(), env)


@pytest.mark.parametrize("kind", ["correlated", "cyclic", "badly scaled"])
def test_late_rows_do_not_make_it_diverge(kind):
    env = gym.wrappers.DelayObservation(regression(kind, 6, standardize=False), 10)
    assert regret(Tracker(), env) < regret(Center(), env)


@pytest.mark.parametrize("kind", FEATURES)
@pytest.mark.parametrize(("dim", "delay"), [(3, 5), (6, 15)])
def test_it_recovers_from_late_rows_that_nothing_announces(kind, dim, delay):
    env = regression(kind, dim)
    own, center = play(Tracker(), Late(env, delay), 0), play(Center(), env, 0)
    assert own.regrets[ROWS // 2 :].sum() < 0.7 * center.regrets[ROWS // 2 :].sum()


def magnified(factors, dim, seed, **options):
    """Return the tracker's and the center's regrets on rows whose features alone are magnified."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(ROWS, dim))
    rows = pd.DataFrame(z * factors[:, None]).add_prefix("a")
    data = rows.assign(y=rng.normal(3 + z[:, 0]))
    env = make(
        "Regression", data=data, target="y", columns=list(rows), standardize=False, **options
    )
    played = (play(agent, env, 0).regrets for agent in (Tracker(), Center()))
    return [np.pad(regrets, (ROWS - len(regrets), 0)) for regrets in played]  # by row


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("dim", [1, 3, 20])
@pytest.mark.parametrize(("onset", "factor"), [(0, 1e6), (400, 1e3), (400, 1e5)])
def test_the_damage_from_huge_features_soon_ends(onset, factor, dim, seed):
    factors = np.where(np.arange(ROWS) < onset, 1, factor)
    own, center = magnified(factors, dim, seed, intercept=onset > 0)
    later = max(onset, np.flatnonzero(center)[0]) + 40
    assert own[later:].sum() < 1.2 * center[later:].sum()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("dim", [1, 3, 20])
def test_it_stops_paying_for_rare_huge_rows(dim, seed):
    is_huge = np.arange(ROWS) % 100 == 99
    own, center = magnified(np.where(is_huge, 100, 1), dim, seed)
    assert np.sum(own[is_huge] > 100 * center.mean()) <= 4  # of eleven


@pytest.mark.parametrize("delay", [1, 10, 100])
def test_zeros_in_place_of_late_feedback_are_as_good_as_being_told(delay):
    options = {"condition": 5, "horizon": 400}
    untold = gym.wrappers.DelayObservation(make(**options), delay)
    assert regret(Tracker(), untold) == pytest.approx(
        regret(Tracker(), make(delay=delay, **options))
    )


@pytest.mark.parametrize("delay", [3, 12])
@pytest.mark.parametrize(
    ("problem", "options"),
    [("Quadratic", {}), ("Quadratic", {"condition": 20}), ("Regression", {}), ("Pricing", {})],
)
def test_it_finds_a_delay_that_nothing_announces(problem, options, delay):
    agent, env = Tracker(), make(problem, **options)
    assert regret(agent, Late(env, delay), 2) < 0.7 * regret(Center(), env, 2)


@pytest.mark.parametrize("period", [12, 24, 50])
def test_it_does_not_take_a_wave_for_a_delay(period):
    agent = Tracker()
    play(agent, make(noise=0.03, drift={"kind": "sine", "period": period}), 0)
    assert agent.state.delay == 0


@pytest.mark.parametrize("seed", range(4))
def test_it_does_not_take_a_market_that_grows_wild_for_a_delay(seed):
    rng, agent = np.random.default_rng(seed), Tracker()
    returns = np.geomspace(0.001, 0.01, 6000)[:, None] * rng.normal(size=(6000, 4))
    play(agent, make("Portfolio", drift=returns, noise=0), 0)
    assert agent.state.delay == 0


@pytest.mark.parametrize(
    ("options", "most"), [({"drift": "sine"}, 1.4), ({"movement_cost": 100}, 2.5)]
)
def test_told_nothing_it_finds_that_losses_are_alike(options, most):
    untold = Told(noise=None, strong_convexity=None, smoothness=None, gradient_bound=None)
    assert regret(untold, make(**options), 20) < most * regret(Tracker(), make(**options), 20)


@pytest.mark.parametrize("kind", FEATURES)
@pytest.mark.parametrize("dim", [2, 12])
def test_rows_in_a_narrow_domain_are_left_to_descent(kind, dim):
    agent, env = Tracker(), regression(kind, dim, bounds=(-150, 150))
    assert regret(agent, env) < regret(Center(), env)
    assert agent.state.by_descent


def test_an_outlier_does_not_end_the_model():
    agent, errors = Tracker(), np.random.default_rng(0).normal(0, 0.1, (100, 2))
    errors[[5, 30]] = 1e6
    agent.reset(nsenv.Facts(nsenv.Box(dim=2), noise=0.1))
    for error in errors:
        agent.observe(agent.act() - 0.1 + error)
    assert not agent.state.by_descent


def test_true_zeros_are_no_delay():
    centers = np.repeat([[0.0, 0.0], [0.3, -0.2]], [20, 200], axis=0)
    assert regret(Tracker(), make(drift=centers, noise=0)) < 3 * 0.13 / 2
