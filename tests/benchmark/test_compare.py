import logging
import math
import pickle
from functools import partial

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import nsenv
from nsenv.benchmark.policy import Replicates
from nsenv.wrappers import DynamicRegret, History, VariationBudget
from nsenv_agents import OGD

ID = "nsenv/Quadratic-v0"


def short(**options):
    return gym.make(ID, **{"horizon": 60, **options})


class Descent:
    """Keeps its point across resets, so only a fresh copy gives each seed its own number."""

    def __init__(self, step=0.1, fails_on=None):
        self.step, self.fails_on, self.x = step, fails_on, np.zeros(2)

    def reset(self, facts, seed):
        self.seed = seed

    def act(self):
        return self.x * (math.nan if self.seed == self.fails_on else 1)

    def observe(self, gradient):
        self.x = self.x - self.step * gradient


def descend(observations, state):
    x = (0 if state is None else state) - 0.1 * observations
    return x, x


def by_hand(env, seed):
    env, agent = DynamicRegret(env), Descent()
    env.reset(seed=seed)
    agent.reset(None, seed)
    regrets, loss, truncated = [], 0.0, False
    while not truncated:
        observation, reward, _, truncated, info = env.step(agent.act())
        agent.observe(observation)
        regrets.append(info["regret"])
        loss -= reward
    return np.cumsum(regrets), loss


def test_agents_and_policies_score_as_a_loop_by_hand():
    options = {"horizon": 1234, "drift": np.linspace([-2, 0], [2, 1], 1234)}
    results = nsenv.compare([Descent(), nsenv.Policy(descend)], short(**options), seeds=[7, 3])
    assert list(results.episodes.agent) == ["Descent"] * 2 + ["descend"] * 2
    for row in results.episodes.itertuples():
        cumulative, loss = by_hand(short(**options), row.seed)
        assert (row.regret, row.loss) == pytest.approx((cumulative[-1], loss))
        curve = results.curves.query("agent == @row.agent and seed == @row.seed")
        assert len(curve) == 1000 and curve["round"].iloc[-1] == 1234
        np.testing.assert_allclose(curve.cumulative_regret, cumulative[curve["round"] - 1])


def test_a_number_of_seeds_is_out_of_a_trainers_reach():
    assert list(nsenv.compare("center", short(), 2).episodes.seed) == [10**10, 10**10 + 1]


def test_callers_objects_are_left_alone():
    env, agent = short(), Descent()
    env.reset(seed=5)
    before = pickle.dumps((env, agent))
    nsenv.compare(agent, env, seeds=2)
    assert pickle.dumps((env, agent)) == before


def test_a_local_class_still_sees_its_globals_afterwards():
    class Local(Descent):
        def act(self):
            return self.x

    nsenv.compare(Local(), short(), seeds=1)
    assert Local.act.__globals__ is globals()


def test_a_wrapper_with_memory_starts_afresh_in_each_episode():
    env = gym.wrappers.NormalizeObservation(short())
    together, alone = (nsenv.compare(Descent(), env, seeds).episodes for seeds in (range(3), [2]))
    assert together.regret.iloc[2] == alone.regret.iloc[0]


def test_a_policy_is_called_once_a_round_and_not_scored_by_its_reward(tmp_path):
    def logged(observations, state):
        with open(tmp_path / "calls", "a") as file:
            file.write(f"{len(observations)},")
        return descend(observations, state)

    lying = partial(gym.wrappers.TransformReward, func=lambda reward: 0.0)
    policy = nsenv.Policy(logged, [lying], training_steps=500)
    episodes = nsenv.compare({"p": policy, "a": Descent()}, short(), seeds=4).episodes
    assert (tmp_path / "calls").read_text() == "4," * 60
    np.testing.assert_allclose(episodes.regret[:4], episodes.regret[4:])
    assert list(episodes.training_steps[:4]) == [500] * 4


@pytest.mark.parametrize(
    ("wrapper", "cause"),
    [
        (partial(gym.wrappers.TimeLimit, max_episode_steps=5), "before the horizon"),
        (partial(VariationBudget, budget=0), "defines the task"),
        (lambda env: short(noise=0), "wrap the env that they are given"),
    ],
)
def test_a_policy_cannot_ease_its_task(wrapper, cause):
    results = nsenv.compare([nsenv.Policy(descend, [wrapper]), "center"], short(), seeds=2)
    assert set(results.episodes.agent) == {"center"}
    assert cause in results.failures.cause[0]


def test_replicates_form_one_row_with_a_wider_interval():
    def at(x):
        return nsenv.Policy(lambda seen, state: (0 * seen + x, state), training_steps=10)

    agents = {"spread": Replicates([at(0), at(0.5), at(1)]), "same": [at(0.5)] * 3}
    results = nsenv.compare(agents, short(drift=np.zeros((60, 2))), seeds=3)
    rows = results.summary().set_index("agent")
    assert rows.regret.to_dict() == pytest.approx({"spread": 25, "same": 15})
    half_width = 4.302653 * np.std([0, 15, 60], ddof=1) / math.sqrt(3)
    assert rows.high.to_dict() == pytest.approx({"spread": 25 + half_width, "same": 15})
    assert "3 training seeds" in str(results)


def test_configurations_are_never_pooled():
    agents = [OGD(0.1), OGD(0.2), "ogd(step=0.1)", Descent(), Descent()]
    envs = [short(), short(noise=0), VariationBudget(short(), 1e-3, p=2), short()]
    episodes = nsenv.compare(agents, envs, seeds=2).episodes
    assert set(episodes.groupby(["env", "agent"]).size()) == {2}
    assert list(episodes.agent.unique()[[0, 1, 4]]) == [
        "OGD(step=0.1)",
        "OGD(step=0.2)",
        "Descent #2",
    ]


def test_budget_variation_and_being_informed_are_recorded():
    envs = {"free": short(), "bound": VariationBudget(short(), 1e-4, p=2)}
    episodes = nsenv.compare(["restarted-ogd", "center"], envs, seeds=[0, 1]).episodes
    assert list(episodes.informed) == list(episodes.agent == "restarted-ogd")
    bound = episodes.query("env == 'bound'")
    assert (bound.budget == 1e-4).all() and bound.variation.between(0.99e-4, 1e-4).all()
    envs["free"].reset(seed=1)
    spent = episodes.query("env == 'free' and seed == 1").variation
    assert list(spent) == [envs["free"].unwrapped.sequence.variation()] * 2


def test_replay_has_static_regret_and_intervals_from_blocks_of_time():
    demand = np.random.default_rng(0).uniform(0, 10, 200)
    env = gym.make("nsenv/Newsvendor-v0", data=pd.Series(demand), bounds=(0, demand.max()))
    results = nsenv.compare("center", env, seeds=3)
    row = results.summary().iloc[0]

    def costs(order):
        return np.maximum(order - demand, 3 * (demand - order))

    blocks = costs(demand.max() / 2).reshape(10, 20).sum(axis=1)
    assert row.static_regret == pytest.approx(blocks.sum() - min(costs(d).sum() for d in demand))
    assert row.high - row.low >= 2 * 2.262 * 10 * blocks.std(ddof=1) / math.sqrt(10)
    assert "blocks of time" in str(results)


def test_a_failing_agent_loses_only_its_own_runs_and_its_rank(caplog):
    agents = {"flaky": Descent(fails_on=1), "broken": Descent(step="x"), "center": "center"}
    with caplog.at_level(logging.WARNING):
        results = nsenv.compare(agents, [short(), short(noise=1)], seeds=range(3))
    assert results.episodes.groupby("agent").size().to_dict() == {"center": 6, "flaky": 4}
    flaky = results.failures.query("agent == 'flaky'")
    assert set(flaky.seed) == {1} and flaky.cause.str.contains("NaN").all()
    for table in (results.summary(), results.ranking()):
        assert set(table.dropna(subset="rank").agent) == {"center"}
    assert "8 run(s) gave no result" in caplog.text


def test_a_missing_fact_is_a_refusal_not_a_failure():
    class Picky(Descent):
        def reset(self, facts, seed):
            facts.require("budget", "Picky")

    with pytest.raises(nsenv.UsageError, match="needs the problem's budget"):
        nsenv.compare(Picky(), short())
    assert set(nsenv.compare([Picky(), "center"], short(), 2).failures.status) == {"cannot run"}


@pytest.mark.parametrize(
    ("agents", "env", "seeds", "message"),
    [
        (["center", "ogd"], short(feedback="value"), 2, "ogd cannot run .* value feedback"),
        ("odg", ID, 2, "unknown agent 'odg'.*restarted-ogd"),
        (Descent, ID, 2, "give an instance"),
        (3, ID, 2, "3 is not an agent"),
        ([], ID, 2, "at least one agent"),
        ("center", "nsenv/Quadratc-v0", 2, "choose from: nsenv/Quadratic-v0"),
        ("center", gym.make("CartPole-v1"), 2, "needs a single nsenv env"),
        ("center", History(short()), 2, "put it in that learner's nsenv.Policy"),
        ("center", VariationBudget(short(), 0, mode="raise"), 2, "over the budget"),
        ("center", ID, 0, "seeds must be"),
        ("center", ID, range(10**9), "limited to 1,000,000"),
        ("center", ID, 10**30, "limited to 1,000,000"),
        ("center", ID, [1, 1], "different seeds"),
    ],
)
def test_mistakes_are_named(agents, env, seeds, message):
    with pytest.raises(nsenv.UsageError, match=message):
        nsenv.compare(agents, env, seeds)


def test_restarting_agents_are_named_after_what_they_run():
    from nsenv_agents import Ader, Restart, RestartedOGD

    results = nsenv.compare([Restart(Ader(), 20), RestartedOGD(sigma=2)], "nsenv/Pricing-v0", 1)
    assert list(results.agents) == ["Restart(agent=Ader, period=20)", "RestartedOGD(sigma=2.0)"]


@pytest.mark.parametrize("options", [{}, {"delay": 3, "forecast": 2, "movement_cost": 1}])
def test_agents_that_share_an_episode_score_as_they_do_alone(options):
    env = gym.make("nsenv/Quadratic-v0", horizon=40, noise={"range": [0.1, 0.5]}, **options)
    env = DynamicRegret(VariationBudget(env, {"range": [1e-3, 2e-3]}))
    names = ["restarted-ogd", "ogd", "svr", "center"]
    together = nsenv.compare(names, env, 2).episodes.set_index("agent")
    for name in names:
        alone = nsenv.compare(name, env, 2).episodes
        for column in ("regret", "informed", "variation", "drawn.noise"):
            assert together.loc[name, column].tolist() == alone[column].tolist()
