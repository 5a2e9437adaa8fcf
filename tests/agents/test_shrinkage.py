"""The default baselines shrink towards the center where that pays, and published rules never do."""

import gymnasium as gym
import numpy as np
import pytest
from scipy.stats import norm

import nsenv
from nsenv.benchmark.run.episode import play
from nsenv.benchmark.suites import load_suite
from nsenv_agents import OGD
from nsenv_agents.gradient.shrinkage import Shrinkage, shrunk

LITERAL = {
    "restarted-ogd": {"rule": "paper"},
    "ader": {"rule": "paper"},
    "sword": {"rule": "paper"},
    "flh": {"rule": "paper"},
    "scream": {"penalty": 1},
    "ons": {"gamma": 1},
    "eg": {"step": 1},
    "rmsprop": {"lr": 0.01},
    "adam": {"lr": 0.01},
    "autostep": {"first_step": 0.1},
    "schedule-free": {"lr": 0.1},
}
# No agent that ignores the context can beat the center on the first. On the others the feedback is
# too late or too noisy for short steps. What is left is the cost of finding that out.
NOTHING_TO_GAIN = "features", "late waves", "noisy waves", "waves"


class Shrunk(OGD):
    def build(self, facts):
        return shrunk(super().build(facts), facts)


def regret(agent, env, seeds=1):
    return sum(play(agent, env, seed).regret for seed in range(seeds))


@pytest.mark.parametrize("suite", ["gradient", "quick", "scaling", "learning"])
def test_no_default_loses_to_the_center_on_a_suite(suite):
    for task in load_suite(suite).envs:
        config = task.env.unwrapped.config
        if (facts := task.env.unwrapped.facts).feedback != "gradient" or config.horizon > 5000:
            continue
        center = regret(nsenv.make_agent("center"), task.env, 6)
        is_hopeless = task.name.startswith(NOTHING_TO_GAIN)
        for name in LITERAL.keys() - (() if isinstance(facts.domain, nsenv.Simplex) else {"eg"}):
            ratio = regret(nsenv.make_agent(name), task.env, 6) / center
            assert ratio < (1.04 if is_hopeless else 1), (task.name, name)


@pytest.mark.parametrize("name", LITERAL)
def test_only_defaults_are_shrunk_and_only_where_a_bound_is_stated(name):
    def is_shrunk(gradient_bound, **options):
        agent = nsenv.make_agent(name, **options)
        agent.reset(nsenv.Facts(nsenv.Simplex(2), gradient_bound=gradient_bound, budget=0.1))
        return isinstance(getattr(agent, "agent", agent).state, Shrinkage)

    assert is_shrunk(1.0)
    assert not is_shrunk(1.0, **LITERAL[name])
    assert not is_shrunk(None)


@pytest.mark.parametrize("delay", [0, 3])
@pytest.mark.parametrize(("cost", "power"), [(0, 2), (3, 2), (0.05, 1)])
def test_it_scales_the_path_that_the_agent_would_take_alone(delay, cost, power):
    rounds = 60
    targets = 0.3 * np.sin(np.arange(rounds)[:, None] * [0.9, 0.4])
    options = {"delay": delay, "movement_cost": cost, "movement_norm": power, "noise": 0}
    env = gym.make("nsenv/Quadratic-v0", drift=targets, **options)
    alone, played = (play(kind(0.2), env, 0, path_stride=1).path for kind in (OGD, Shrunk))
    shares, stiffness, pull, variance = [1.0] * (delay + 2), 0.0, 0.0, 0.0
    for t, x in enumerate(alone[1 : rounds - delay - 1], 1):
        moves = cost * np.sum(np.abs(x - alone[t - 1]) ** power)
        stiffness += x @ x + moves * (power == 2)
        pull += x @ targets[t] - moves * (power == 1)
        variance += (x @ (shares[t] * x - targets[t])) ** 2
        likely = 1.0
        if variance:
            best, error = pull / stiffness, np.sqrt(variance) / stiffness
            points = np.array([0, np.clip(best, 0, 1), 1])
            logs = norm.logpdf(points, best, error)
            likely = np.average(points, weights=np.exp(logs - logs[1]) * [1, min(error, 0.4), 3])
        rate = (1 + cost) ** -0.5 if power == 2 else 1
        shares.append(min(shares[-1] + rate * (likely / 0.9 - shares[-1]), 1))
    assert min(shares) < 0.8
    np.testing.assert_allclose(played, np.array(shares)[:, None] * alone, atol=1e-9)


def test_it_lets_go_when_the_agent_becomes_useful_and_forgets_an_outlier():
    errors = np.random.default_rng(0).normal(0, 0.3, (3000, 2))
    errors[20] = 1e6
    agent, points = Shrunk(0.2), []
    agent.reset(nsenv.Facts(nsenv.Box(dim=2), strong_convexity=1, smoothness=1))
    for t, error in enumerate(errors):
        points.append(agent.act())
        agent.observe(points[-1] - 0.5 * (t > 2000) + error)
    assert np.abs(points[1500:2000]).mean() < 0.04  # alone, it would be twice that
    assert np.mean(points[2500:]) == pytest.approx(0.5, abs=0.05)
