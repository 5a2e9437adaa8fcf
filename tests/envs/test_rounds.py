"""The options of a round, against their definitions and through every way of playing."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from cases import IDS

import nsenv
from nsenv.jit import kernel
from nsenv.problems.comparators import COMPARATORS, Comparator
from nsenv.problems.feedback import FEEDBACKS, Feedback
from nsenv.wrappers import DynamicRegret, VariationBudget, vector

QUADRATIC, ROUNDS = "nsenv/Quadratic-v0", 14
SWITCH = {"kind": "switch", "period": 5}
COMBINED = [
    {"feedback": "full", "delay": 2, "forecast": 3, "notice": True, "drift": SWITCH},
    {
        "feedback": "value",
        "queries": 2,
        "delay": 3,
        "drift": ["contextual", "regimes"],
        "notice": True,
    },
    {"movement_cost": 2.0, "forecast": 1, "queries": 2, "drift": "walk"},
    {"movement_cost": 0.1, "movement_norm": 1, "feedback": "full", "drift": "sine"},
]


def played(env, seed=0):
    """Return the points, observations (from the reset on) and rewards of random play."""
    observations, base = [env.reset(seed=seed)[0]], env.unwrapped
    actions = np.random.default_rng(1).uniform(-1, 1, (base.facts.horizon, base.facts.dim))
    steps = [env.step(action) for action in actions]
    assert [step[3] for step in steps] == [False] * (len(steps) - 1) + [True]
    observations += [step[0] for step in steps]
    assert all(observation in env.observation_space for observation in observations)
    return (
        base.facts.domain.project(actions),
        np.array(observations),
        np.array([s[1] for s in steps]),
    )


def make(env_id=QUADRATIC, **options):
    return gym.make(env_id, **{"horizon": ROUNDS, **options})


@pytest.mark.parametrize("env_id", IDS)
def test_each_option_does_what_it_says(env_id):
    points, plain, rewards = played(make(env_id))
    late = played(make(env_id, delay=3))
    np.testing.assert_array_equal(late[1], np.vstack([0 * plain[:3], plain[:-3]]))
    np.testing.assert_array_equal(late[2], rewards)

    full = played(env := make(env_id, feedback="full", noise=0))
    sequence, center = env.unwrapped.sequence, env.unwrapped.facts.domain.center
    np.testing.assert_array_equal(full[1][1:], sequence.theta)

    moves = np.diff([center, *points], axis=0)
    for norm, costs in ((1, np.abs(moves).sum(1)), (2, (moves**2).sum(1) / 2)):
        moving = played(make(env_id, movement_cost=3, movement_norm=norm, comparator="minimum"))
        np.testing.assert_allclose(moving[2], rewards - 3 * costs)
        np.testing.assert_array_equal(moving[1], plain)

    points, seen, rewards = played(make(env_id, queries=2, feedback="value", noise=0))
    values = [sequence.value(step // 2, x) for step, x in enumerate(points)]
    assert len(values) == 2 * ROUNDS
    np.testing.assert_allclose([seen[1:, 0], -2 * rewards], [values, values])


def test_forecasts_sight_each_coming_theta_once_after_the_budget():
    env = VariationBudget(make(forecast=3, horizon=2000, drift="sine"), 1e-4)
    observations, base = played(env)[1], env.unwrapped
    sightings = base.facts.split(observations)[1].reshape(-1, 3, 2)
    np.testing.assert_array_equal(sightings[1:, :2], sightings[:-1, 1:])
    errors = sightings[:-1, 0] - base.sequence.theta
    assert abs(errors.mean()) < 0.02 and errors.std() == pytest.approx(0.3, rel=0.04)
    assert not sightings[-1].any()
    unsighted = played(VariationBudget(make(horizon=2000, drift="sine"), 1e-4))[1]
    np.testing.assert_array_equal(observations[:, :2], unsighted)


@pytest.mark.parametrize(
    "drift",
    [
        SWITCH,
        {"kind": "regimes", "rate": 0.3, "order": "random"},
        {"kind": "switch", "rate": 0.4, "windows": [(3, 9)]},
        {"kind": "mixture", "parts": ["constant", SWITCH], "weights": [0, 1]},
        ["constant", SWITCH],
    ],
)
def test_notice_comes_just_before_the_round_whose_theta_has_jumped(drift):
    flags = played(env := make(drift=drift, notice=True))[1][:, 2]
    jumped = np.abs(np.diff(env.unwrapped.sequence.theta, axis=0)).max(axis=1) > 1e-12
    assert jumped.any()
    np.testing.assert_array_equal(flags, [0, *jumped, 0])


def test_contextual_theta_is_linear_in_what_was_shown():
    env = make(drift={"kind": "contextual", "rho": 1.0, "features": 4})
    shown = played(env)[1][:-1, 2:]
    assert np.linalg.lstsq(shown, env.unwrapped.sequence.theta)[1].max() < 1e-20
    envs = gym.make_vec(QUADRATIC, 1000, horizon=40, drift={"kind": "contextual", "rho": 0.9})
    envs.reset(seed=0)
    theta = np.array([envs.sequence(i).theta for i in range(1000)])
    np.testing.assert_allclose(theta[:, [0, -1]].std(axis=(0, 2)), 0.25, rtol=0.07)


def test_features_beside_an_array_are_shown_before_their_row():
    features = np.arange(10.0).reshape(5, 2)
    observations = played(gym.make(QUADRATIC, drift=np.zeros(5), features=features))[1]
    np.testing.assert_array_equal(observations[:-1, 1:], features)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("options", COMBINED)
def test_the_vector_env_equals_single_envs(options, mode):
    def single():
        return DynamicRegret(VariationBudget(make(**options), 0.01))

    mode = gym.vector.AutoresetMode(mode)
    native = gym.make_vec(QUADRATIC, 3, horizon=ROUNDS, autoreset_mode=mode, **options)
    native = vector.DynamicRegret(vector.VariationBudget(native, 0.01))
    both = native, gym.vector.SyncVectorEnv([single] * 3, autoreset_mode=mode)
    np.testing.assert_equal(*(envs.reset(seed=3) for envs in both))
    for actions in np.random.default_rng(0).uniform(-1, 1, (65, 3, 2)):
        ours, theirs = (envs.step(actions) for envs in both)
        finals = [np.stack(step[4].pop("final_obs", [0])) for step in (ours, theirs)]
        np.testing.assert_equal((ours, finals[0]), (theirs, finals[1]))


@pytest.mark.parametrize("options", COMBINED)
@pytest.mark.parametrize("env_id", IDS)
def test_compare_equals_a_loop_by_hand(env_id, options):
    name = "one-point-baseline" if options.get("feedback") == "value" else "tracker"
    env = DynamicRegret(make(env_id, **options))
    first = env.reset(seed=4)[0]
    player, truncated = nsenv.Player(nsenv.make_agent(name), env.unwrapped.facts, 4, first), False
    while not truncated:
        env = copy.deepcopy(env) if env.unwrapped.round == 5 else env
        observation, _, _, truncated, info = env.step(player.act())
        player.observe(observation)
    regret = nsenv.compare(name, env, seeds=[4]).episodes.regret.item()
    assert regret == pytest.approx(info["cumulative_regret"], rel=1e-9) and regret >= 0


class Recorder:
    def __init__(self, feedbacks):
        self.feedbacks, self.seen, self.contexts = feedbacks, [], []

    def reset(self, facts, seed):
        self.facts = facts

    def preview(self, context):
        self.contexts.append(context)

    def act(self):
        return np.sin([len(self.seen), 2.0]) * 1.2

    def observe(self, feedback):
        self.seen.append(feedback)


@pytest.mark.parametrize("kind", ["gradient", "value"])
def test_a_revealed_theta_reaches_other_agents_as_what_it_implies(kind):
    options = {"noise": 0, "delay": 2, "condition": 3, "forecast": 1}
    direct, implied = Recorder((kind,)), Recorder((kind,))
    for agent, feedback in ((direct, kind), (implied, "full")):
        env = make(feedback=feedback, **options)
        first = env.reset(seed=0)[0]
        player = nsenv.Player(agent, env.unwrapped.facts, 0, first)
        for _ in range(ROUNDS):
            player.observe(env.step(player.act())[0])
    np.testing.assert_array_equal(implied.seen, direct.seen)
    np.testing.assert_array_equal(implied.contexts, env.unwrapped.sequence.theta)
    assert implied.facts.feedback == kind and not implied.facts.oracle.asked


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"feedback": "full", "queries": 2}, "queries.*full"),
        ({"feedback": "value", "reward": "observed", "movement_cost": 1}, "movement_cost"),
        ({"delay": ROUNDS}, "delay=14"),
        ({"delay": -1}, "delay"),
        ({"forecast": ROUNDS + 1}, "forecast=15"),
        ({"movement_cost": 1, "movement_norm": 3}, "movement_norm"),
        ({"notice": True, "drift": np.zeros(ROUNDS)}, "notice"),
        ({"features": ["a"]}, "features"),
        ({"features": np.zeros(3), "drift": np.zeros(ROUNDS)}, "14 rows"),
        ({"queries": 10**9}, "GiB"),
    ],
)
def test_what_makes_no_sense_is_refused_by_name(options, cause):
    with pytest.raises(nsenv.UsageError, match=cause):
        make(**options)


class Sign(Feedback):
    @staticmethod
    def size(dim, width):
        return 1

    @kernel
    def reveal(self, loss, x, theta, out):
        value = loss.evaluate(x, theta, self.scratch)
        out[0] = np.sign(self.scratch[0])
        return value


class Center(Comparator):
    def find_losses(self, sequence):
        return self.each_step(sequence.loss.values(0 * sequence.theta, sequence.theta))


def test_a_feedback_or_a_comparator_is_a_class_and_a_line(monkeypatch):
    monkeypatch.setitem(FEEDBACKS, "sign", f"{__name__}:Sign")
    monkeypatch.setitem(COMPARATORS, "center", f"{__name__}:Center")
    env = make(feedback="sign", comparator="center", noise=0, drift=np.full(ROUNDS, 0.5))
    agent = Recorder(("sign",))
    agent.act = lambda: [0.25]
    episode = nsenv.play(agent, env)
    assert episode.regret == pytest.approx(ROUNDS * (0.25**2 - 0.5**2) / 2)
    assert played(env)[1][1:, 0].tolist() == np.sign(played(env)[0][:, 0] - 0.5).tolist()


def test_negative_regret_against_a_new_comparator_gives_no_ratio(monkeypatch):
    monkeypatch.setitem(COMPARATORS, "center", f"{__name__}:Center")
    env = make(comparator="center", noise=0, drift=np.full(ROUNDS, 0.5))
    results = nsenv.compare(["ogd", "random"], env, 3)
    assert results.summary().regret.min() < 0
    assert results.ranking().why_no_interval.tolist() == ["some regret is negative"] * 2
