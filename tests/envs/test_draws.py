"""Options that are drawn for each episode, or set by a reset."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import nsenv
from nsenv.wrappers import DynamicRegret, VariationBudget, vector

QUADRATIC = "nsenv/Quadratic-v0"
DRAWN = {
    "horizon": 12,
    "noise": {"range": [0.01, 1], "log": True},
    "condition": [1, 5, 30],
    "axes": "random",
    "drift": [{"kind": "sine", "period": {"range": [10, 100]}}, {"kind": "walk", "step": [0.1, 0]}],
}
BUDGET = {"range": [1e-3, 1e-1]}


def test_an_episode_equals_that_of_an_env_made_with_what_was_drawn():
    env = VariationBudget(gym.make(QUADRATIC, **DRAWN), BUDGET)
    for seed in range(4):
        info, drawn = env.reset(seed=seed)[1], env.unwrapped.drawn
        sine = {"kind": "sine", "period": drawn.pop("drift.0.period")}
        budget = drawn.pop("budget")
        assert info["budget"] == budget
        plain = gym.make(QUADRATIC, horizon=12, drift=[sine, DRAWN["drift"][1]], **drawn)
        plain = VariationBudget(plain, budget)
        plain.reset(seed=seed)
        assert env.unwrapped.facts == plain.unwrapped.facts
        for action in np.random.default_rng(seed).uniform(-1, 1, (12, 2)):
            np.testing.assert_equal(env.step(action), plain.step(action))


def test_draws_follow_their_laws():
    envs = gym.make_vec(QUADRATIC, 300, **DRAWN)
    envs.reset(seed=0)
    drawn = {name: np.array([envs.drawn(i)[name] for i in range(300)]) for name in envs.drawn(0)}
    assert stats.kstest(drawn["noise"], stats.loguniform(0.01, 1).cdf).pvalue > 0.01
    assert stats.chisquare(np.unique(drawn["condition"], return_counts=True)[1]).pvalue > 0.01
    periods = drawn["drift.0.period"]
    assert periods.dtype.kind == "i" and 10 <= periods.min() < 13 and 97 < periods.max() <= 100
    hessians = [envs.sequence(i).loss.hessian for i in np.flatnonzero(drawn["condition"] == 30)]
    np.testing.assert_allclose(np.linalg.eigvalsh(hessians), np.tile([1, 30], (len(hessians), 1)))
    angles = [np.arctan2(*np.linalg.eigh(one)[1][:, 0]) % np.pi for one in hessians]
    assert stats.kstest(angles, stats.uniform(0, np.pi).cdf).pvalue > 0.01
    assert envs.facts.noise is None and envs.facts.smoothness is None


@pytest.mark.parametrize("options", [DRAWN, {"drift": np.eye(12, 2), "noise": [0.0, 1.0]}])
def test_the_vector_env_equals_single_envs_through_a_curriculum(options):
    def single():
        return DynamicRegret(VariationBudget(gym.make(QUADRATIC, **options), BUDGET))

    native = gym.make_vec(QUADRATIC, 3, **options)
    both = (
        vector.DynamicRegret(vector.VariationBudget(native, BUDGET)),
        gym.vector.SyncVectorEnv([single] * 3),
    )
    for changes in (None, {"noise": 0.2, "budget": 1e-4}, {"noise": None, "budget": None}):
        np.testing.assert_equal(*(envs.reset(seed=5, options=changes) for envs in both))
        both = pickle.loads(pickle.dumps(both[0])), both[1]
        for actions in np.random.default_rng(0).uniform(-1, 1, (30, 3, 2)):
            np.testing.assert_equal(*(envs.step(actions) for envs in both))


def test_reset_options_hold_until_they_are_taken_back():
    env = gym.make(QUADRATIC, horizon=20)
    env.reset(seed=0)
    own = env.unwrapped.sequence.theta
    env.reset(seed=0, options={"noise": 0, "drift": "constant", "condition": 4})
    env.reset()
    assert (env.unwrapped.facts.noise, env.unwrapped.facts.smoothness) == (0, 4)
    assert np.ptp(env.unwrapped.sequence.theta, axis=0).max() == 0
    env.reset(seed=0, options=dict.fromkeys(["noise", "drift", "condition"]))
    assert (env.unwrapped.facts.noise, env.unwrapped.facts.smoothness) == (0.3, 1)
    np.testing.assert_array_equal(env.unwrapped.sequence.theta, own)


@pytest.mark.parametrize("make", [gym.make, lambda name: gym.make_vec(name, 2)])
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"nonsense": 1}, "nonsense"),
        ({"budget": 1}, "VariationBudget"),
        ({"condition": 3}, "no option 'condition'"),
        ({"drift": "contextual"}, "env of their own"),
        ({"noise": {"range": [1, 0]}}, "must rise"),
        ({"noise": {"range": [-1, 1]}}, "noise must be"),
        ({"noise": {"range": [0, 1], "scale": "log"}}, "to draw noise"),
        ({"drift": {"kind": "ou", "rho": [0.5, 1.0]}}, "rho must be below 1"),
    ],
)
def test_wrong_reset_options_are_refused(make, options, cause):
    with pytest.raises(nsenv.UsageError, match=cause):
        make("nsenv/Pricing-v0").reset(seed=0, options=options)


def test_a_drift_that_nests_without_end_is_refused():
    deep = wide = "walk"
    for _ in range(1000):
        deep, wide = {"kind": "sum", "parts": [deep]}, [wide, wide]
    for drift in (deep, wide):
        with pytest.raises(nsenv.UsageError, match="limited to"):
            gym.make(QUADRATIC, drift=drift)


def test_the_generator_of_wrappers_is_the_one_that_gymnasium_would_seed():
    env, expected = gym.make("nsenv/Quadratic-v0"), gym.utils.seeding.np_random(7)[0].random(3)
    for _ in range(2):
        env.reset(seed=7)
        first = env.np_random.random()
        env.reset()
        copy = pickle.loads(pickle.dumps(env))
        assert [first, *copy.np_random.random(2)] == expected.tolist()
        assert env.np_random_seed == 7


def test_a_generator_that_the_user_assigns_names_the_next_episode():
    def theta(seed):
        env = gym.make("nsenv/Quadratic-v0", horizon=3).unwrapped
        env.reset(seed=0)
        env.np_random = np.random.default_rng(seed)
        env.reset()
        return env.sequence.theta.tolist()

    assert theta(1) == theta(1) != theta(2)
