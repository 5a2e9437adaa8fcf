"""What is scored is what the user wrote, and no one sees or plays more than the others."""

import copy
from functools import partial

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium import wrappers as stock

import nsenv
from nsenv.wrappers import DynamicRegret, FeedbackAverages, History, Moves, VariationBudget


def short(**options):
    return gym.make("nsenv/Quadratic-v0", **{"horizon": 40, "dim": 1, **options})


def regrets(agent, env):
    return list(nsenv.compare({"it": agent}, env, seeds=2).episodes.regret)


def follow(seen, state):
    return -0.5 * seen.reshape(len(seen), -1)[:, :1], state


class Deaf:
    def __init__(self, inner):
        self.inner = inner

    def observe(self, gradient):
        self.inner.observe(0 * gradient)

    def __getattr__(self, name):
        return getattr(self.inner, name)


def test_an_agent_that_delegates_is_itself_played():
    assert regrets(Deaf(nsenv.make_agent("ogd")), short()) == regrets("center", short())
    tuned = nsenv.tune(lambda step: Deaf(nsenv.make_agent("ogd")), short(), {"step": [1]}, seeds=1)
    assert regrets(tuned, short()) == regrets("center", short())


class Shows(gym.Wrapper):
    def __init__(self, env, read, start=0):
        super().__init__(env)
        self.read, self.start = read, start

    def step(self, action):
        observation, reward, *flags, info = self.env.step(action)
        shown = self.read(self, reward, info) if self.unwrapped.round > self.start else 0
        return observation + shown, reward, *flags, info


@pytest.mark.parametrize("start", [0, 37])
@pytest.mark.parametrize(
    "read",
    [
        lambda env, reward, info: reward,
        lambda env, reward, info: float(reward > -3),
        lambda env, reward, info: reward + np.random.default_rng().normal(),
        lambda env, reward, info: info["regret"],
        lambda env, reward, info: info.get("regret", 0.0),
        lambda env, reward, info: env.unwrapped.loss,
        lambda env, reward, info: env.get_wrapper_attr("cumulative_regret"),
        lambda env, reward, info: env.unwrapped.sequence.minimizer(0),
        lambda env, reward, info: env.unwrapped.rounds.theta[0, 0],
        lambda env, reward, info: float(float(reward) < 0),
        lambda env, reward, info: env.unwrapped._episode.sequence.theta[0],
        lambda env, reward, info: env.unwrapped.config.problem.drift.step_sizes(nsenv.Box()),
        lambda env, reward, info: env.env.env.env.unwrapped.references[0],
        lambda env, reward, info: copy.deepcopy(env.unwrapped).sequence.theta[0],
        lambda env, reward, info: env.unwrapped.facts.variation(),
    ],
)
def test_a_policy_whose_wrapper_reads_the_truth_is_informed(read, start):
    policy = nsenv.Policy(follow, [partial(Shows, read=read, start=start)])
    assert nsenv.compare(policy, DynamicRegret(short()), 2).episodes.informed.tolist() == [True] * 2


def test_a_policy_cannot_fetch_its_regret_with_a_wrapper_of_its_own():
    shows = partial(Shows, read=lambda env, reward, info: info["regret"])
    results = nsenv.compare(nsenv.Policy(follow, [DynamicRegret, shows]), short(), 1)
    assert results.episodes.informed.item()


def test_a_reward_that_is_read_in_one_episode_only_is_noticed():
    class Rare(Shows):
        def reset(self, *, seed=None, options=None):
            self.start = 38 if seed % 10 == 2 else 99
            return self.env.reset(seed=seed)

    policy = nsenv.Policy(follow, [partial(Rare, read=lambda env, reward, info: reward)])
    episodes = nsenv.compare(policy, short(), 3).episodes
    plain = nsenv.compare(nsenv.Policy(follow), short(), 3).episodes
    assert episodes.informed[2] and list(episodes.regret == plain.regret) == [True, True, False]


@pytest.mark.parametrize(
    "read",
    [
        lambda env: env.spec.kwargs["data"].mean(),
        lambda env: env.unwrapped.config.problem.drift.values.mean(),
        lambda env: float(env.unwrapped.loss > 0),
    ],
)
def test_a_function_in_a_stock_wrapper_is_watched_too(read):
    def wrapper(env):
        return stock.TransformObservation(env, lambda seen: seen + read(env), None)

    shop = gym.make("nsenv/Newsvendor-v0", data=pd.Series([0.2, 0.5] * 20), bounds=(0, 1))
    assert nsenv.compare(nsenv.Policy(follow, [wrapper]), shop, 1).episodes.informed.item()


def test_a_policys_own_error_is_not_blamed_on_its_blindfold():
    errors = [ValueError("mine")]

    def fails_once(seen, state):
        if errors:
            raise errors.pop()
        return follow(seen, state)

    results = nsenv.compare(nsenv.Policy(fails_once, [Moves]), short(), 1)
    assert "mine" in results.failures.cause.item()


class Logs(gym.Wrapper):
    total = 0.0

    def step(self, action):
        result = self.env.step(action)
        self.total += float(result[1]) + result[4]["regret"] + self.unwrapped.loss
        return result


@pytest.mark.parametrize(
    "wrappers",
    [
        [Moves, FeedbackAverages],
        [DynamicRegret, stock.RecordEpisodeStatistics, stock.NormalizeReward],
        [partial(stock.FrameStackObservation, stack_size=2), stock.NormalizeObservation],
        [partial(stock.StickyAction, repeat_action_probability=0.5)],
        [partial(Shows, read=lambda *_: np.random.default_rng().normal())],
        [partial(stock.RescaleAction, min_action=np.float32(-2), max_action=np.float32(2))],
        [partial(stock.TimeLimit, max_episode_steps=40), stock.TimeAwareObservation],
        [DynamicRegret, Logs, stock.NormalizeReward],
        [partial(Shows, read=lambda env, *_: env.unwrapped.point / env.unwrapped.config.horizon)],
        [partial(Shows, read=lambda env, *_: len(env.spec.id) / env.get_wrapper_attr("facts").dim)],
    ],
)
def test_ordinary_wrappers_are_not_marked(wrappers):
    policy = nsenv.Policy(follow, wrappers)
    shop = gym.make("nsenv/Newsvendor-v0", data=pd.Series([0.2, 0.5] * 20), bounds=(0, 1))
    episodes = nsenv.compare(policy, [short(), VariationBudget(short(), 1e-3), shop], 1).episodes
    assert episodes.informed.tolist() == [False] * 3


def test_a_blindfold_changes_nothing_for_the_learner_wrappers():
    def policy(seen, state):
        return -np.tanh(seen.sum(axis=1, keepdims=True)), state

    env, total = History(FeedbackAverages(Moves(DynamicRegret(short())))), 0.0
    seen = env.reset(seed=10**10)[0]
    for _ in range(40):
        seen, *_, info = env.step(policy(seen[None], None)[0][0])
        total += info["regret"]
    scored = regrets(nsenv.Policy(policy, [Moves, FeedbackAverages, History]), short())
    assert scored[0] == pytest.approx(total)


def test_an_observed_reward_is_no_secret():
    env = short(feedback="value", reward="observed")
    policy = nsenv.Policy(follow, [partial(Shows, read=lambda env, reward, info: reward)])
    episodes = nsenv.compare([policy, "center"], env, 1).episodes
    assert not episodes.informed.any() and episodes.regret.nunique() == 1


@pytest.mark.parametrize("high", [100, 1e-9])
def test_agents_never_play_through_another_action_space(high):
    env = gym.make("nsenv/Newsvendor-v0", bounds=(0, high), horizon=20)
    rescaled = stock.RescaleAction(env, np.float32(0), np.float32(2 * high))
    for attempt in (nsenv.compare, nsenv.tune):
        with pytest.raises(nsenv.UsageError, match="RescaleAction changes the action space"):
            attempt("ogd", rescaled)
    middle = nsenv.Policy(lambda seen, state: (0 * seen + high, state))
    assert regrets(middle, rescaled) == pytest.approx(regrets("center", env), rel=1e-5)
    assert regrets("center", stock.ClipAction(env)) == regrets("center", env)


def test_every_episode_has_all_its_rounds():
    class Quits(gym.Wrapper):
        def step(self, action):
            observation, reward, _, truncated, info = self.env.step(action)
            return observation, reward, self.unwrapped.round == 5, truncated, info

    with pytest.raises(nsenv.UsageError, match="give horizon=9"):
        nsenv.compare("center", short(max_episode_steps=9))
    assert regrets("center", short(max_episode_steps=40)) == regrets("center", short())
    env = stock.RecordEpisodeStatistics(short())
    for agent, task in ((nsenv.Policy(follow, [Quits]), env), ("center", Quits(env))):
        results = nsenv.compare(agent, task, 1)
        assert results.episodes.empty and "after 5 rounds" in results.failures.cause.item()


@pytest.mark.parametrize("reward", ["loss", "regret"])
def test_play_that_undercuts_a_minimum_voids_the_env(reward, tmp_path):
    def minimizer(theta):  # wrong only where no check at registration looks
        return theta + 0.5 * (theta == 0.25)

    loss = nsenv.Loss(
        lambda x, t: ((x - t) ** 2).sum(), lambda x, t: 2 * (x - t), minimizer=minimizer
    )
    nsenv.register("lab/Wrong-v0", loss, nsenv.Box(-1, 1, dim=1), np.c_[[0.0] * 99 + [0.25]])
    envs = {"wrong": gym.make(gym.registry.pop("lab/Wrong-v0"), reward=reward), "right": short()}
    far = nsenv.Policy(lambda seen, state: (0 * seen - 1, state))
    with pytest.raises(nsenv.UsageError, match=r"no regret on wrong.*minim"):
        nsenv.compare([far, nsenv.Policy(lambda seen, state: (0 * seen, state))], envs, 2, tmp_path)
    assert set(nsenv.load_results(tmp_path).episodes.env) == {"right"}


@pytest.mark.parametrize("own", [{"seed": 0}, {"options": {"noise": 0}}])
def test_a_policy_cannot_choose_its_episode(own):
    class Chooses(gym.Wrapper):
        def reset(self, **given):
            return self.env.reset(**given | own)

    results = nsenv.compare([nsenv.Policy(follow, [Chooses]), "center"], short(), 1)
    assert "pass on the seed" in results.failures.cause.item()


@pytest.mark.parametrize("name", ["noise", "budget"])
def test_a_curriculum_is_never_scored_under_the_envs_own_name(name):
    env = nsenv.wrappers.VariationBudget(short(), 1e-3)
    expected = regrets("ogd", env)
    env.reset(options={name: 0.0})
    with pytest.raises(nsenv.UsageError, match=f"changed this env's {name}"):
        nsenv.compare("ogd", env)
    env.reset(options={name: None})
    assert regrets("ogd", env) == expected


@pytest.mark.filterwarnings("ignore")
def test_agents_that_a_default_bound_pins_are_not_ranked():
    def shop(spikes):
        return gym.make("nsenv/Newsvendor-v0", data=pd.Series([5.0] * 200 + [500.0] * spikes))

    assert "In 1 round(s) the data lies beyond" in str(nsenv.compare("center", shop(1), 1))
    with pytest.raises(nsenv.UsageError, match="give bounds="):
        nsenv.compare("center", shop(50), 1)
