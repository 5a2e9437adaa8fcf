"""What every registered agent must do. A new entry point inherits all of it."""

import pickle
from dataclasses import replace

import gymnasium as gym
import joblib
import numpy as np
import pytest

import nsenv
from nsenv.agent.protocol import usable_feedbacks
from nsenv.agent.registry import agent_factory, registered
from nsenv.benchmark.run.episode import play
from nsenv.envs.registry import BUILT_IN
from nsenv.options import parameters
from nsenv.wrappers import DynamicRegret

NAMES = list(registered("agents"))
CASES = [(name, kind) for name in NAMES for kind in usable_feedbacks(nsenv.make_agent(name))]
LEARNERS = [case for case in CASES if case[0] not in ("center", "random")]
# These refuse other problems or domains, and are tried on their own.
SPECIALISTS = {
    ("kalman", "gradient"): ("Quadratic", {}),
    ("kalman", "full"): ("Quadratic", {}),
    ("eg", "gradient"): ("Quadratic", {"domain": "simplex"}),
    ("rls", "full"): ("Regression", {}),
    ("forecaster", "gradient"): ("Newsvendor", {"dim": 2}),
}
GENERAL = [case for case in CASES if case not in SPECIALISTS]
GENERAL_LEARNERS = [case for case in LEARNERS if case in GENERAL]
DOMAINS = [
    nsenv.Box([100.0, -3.0, 0.0], [102.0, 5.0, 0.5]),
    nsenv.Ball(2.0, center=[1.0, -1.0, 0.0]),
    nsenv.Simplex(3),
    nsenv.Polytope([[-1, 0], [0, -1], [1, 2], [3, 1]], [0, 0, 4, 6]),
]
BOUNDS = {"noise": 0.1, "strong_convexity": 1.0, "smoothness": 1.0, "gradient_bound": 3.0}
ROUNDS = {
    "plain": {},
    "delay and context": {"delay": 3, "forecast": 2},
    "queries and movement": {"queries": 2, "movement_cost": 1.0, "comparator": "minimum"},
    "full and delay": {"feedback": "full", "delay": 2},
}


def over(cases):
    return pytest.mark.parametrize(("name", "feedback"), cases)


def task(name, kind, **options):
    problem, needed = SPECIALISTS.get((name, kind), ("Quadratic", {}))
    return gym.make(f"nsenv/{problem}-v0", **{"feedback": kind, "horizon": 150} | options | needed)


def started(name, env, seed=0):
    env.reset(seed=0)
    agent = nsenv.make_agent(name)
    agent.reset(env.unwrapped.facts, seed)
    return agent


def actions(agent, observe, rounds):
    played = []
    for _ in range(rounds):
        played.append(np.array(agent.act()))
        agent.observe(observe(played[-1]))
    return np.array(played)


def bowl(feedback, bottom=0.3):
    return {
        "gradient": lambda x: x - bottom,
        "value": lambda x: [(x - bottom) @ (x - bottom) / 2],
        "full": lambda x: 0 * x + bottom,
    }[feedback]


@over(CASES)
def test_a_seed_fixes_the_play_even_of_a_used_agent(name, feedback):
    env, observe = task(name, feedback), bowl(feedback)
    agent = started(name, env, seed=5)
    first = actions(agent, observe, 60)
    agent.reset(env.unwrapped.facts, 5)
    np.testing.assert_array_equal(actions(agent, observe, 60), first)
    np.testing.assert_array_equal(actions(started(name, env, seed=5), observe, 60), first)
    if feedback == "value" and name != "center":
        assert not np.array_equal(actions(started(name, env, seed=6), observe, 60), first)


@over(CASES)
def test_a_pickled_or_saved_agent_goes_on_identically(name, feedback, tmp_path):
    agent, observe = started(name, task(name, feedback, delay=1)), bowl(feedback)
    actions(agent, observe, 50)
    nsenv.save_agent(agent, tmp_path / "agent")
    twins = pickle.loads(pickle.dumps(agent)), nsenv.load_agent(tmp_path / "agent")
    expected = actions(agent, observe, 60)
    for twin in twins:
        np.testing.assert_array_equal(actions(twin, observe, 60), expected)


@over(CASES)
def test_asking_twice_or_writing_to_the_action_changes_nothing(name, feedback):
    agent = started(name, task(name, feedback))
    actions(agent, bowl(feedback), 20)
    action = agent.act()
    kept = action.copy()
    action[:] = 7
    np.testing.assert_array_equal(agent.act(), kept)


@over(CASES)
@pytest.mark.parametrize("size", [0.0, 1.0, 1e12, 1e200])
def test_play_stays_in_the_domain_under_any_feedback(name, feedback, size):
    is_quadratic = SPECIALISTS.get((name, feedback), ("Quadratic", {})) == ("Quadratic", {})
    rng = np.random.default_rng(0)
    for options in [{"domain": one} for one in DOMAINS] if is_quadratic else [{}]:
        env = task(name, feedback, **options)
        agent, facts = started(name, env), env.unwrapped.facts
        feedbacks = iter(size * (1 + rng.standard_cauchy((120, facts.feedback_size))))
        played = actions(agent, lambda _, rest=feedbacks: next(rest), 60)
        if name != "kalman":
            agent.reset(replace(facts, gradient_bound=None, smoothness=None), 0)
        played = [*played, *actions(agent, lambda _, rest=feedbacks: next(rest), 60)]
        assert facts.domain.contains(np.array(played)).all()


@over(GENERAL_LEARNERS)
def test_regret_is_sublinear_on_a_stationary_problem(name, feedback):
    def regret_a_round(horizon):
        still = np.tile([0.5, -0.3], (horizon, 1))
        env = task(name, feedback, horizon=None, noise=0.1, drift=still)
        return np.mean([play(nsenv.make_agent(name), env, s).regret for s in range(2)]) / horizon

    assert regret_a_round(8000) < 0.6 * regret_a_round(250)


@over(GENERAL_LEARNERS)
def test_live_use_needs_no_env_and_no_horizon(name, feedback):
    agent, bottom = nsenv.make_agent(name), np.array([0.6, -0.5])
    loss = task(name, feedback).unwrapped.facts.loss
    agent.reset(nsenv.Facts(nsenv.Box(dim=2), feedback, budget=1e-5, loss=loss, **BOUNDS), seed=0)
    played = actions(agent, bowl(feedback, bottom), 1000)
    assert np.linalg.norm(played[-200:].mean(axis=0) - bottom) < 0.5 * np.linalg.norm(bottom)


@over(CASES)
@pytest.mark.parametrize("options", ROUNDS.values(), ids=ROUNDS)
def test_the_runner_scores_like_a_hand_written_loop(name, feedback, options):
    if feedback == "full" or name == "kalman":
        options = {**options, "queries": 1}
    env = DynamicRegret(task(name, feedback, horizon=60, **options))
    expected = play(nsenv.make_agent(name), env, 3).regret
    agent, truncated = nsenv.make_agent(name), False
    observation, _ = env.reset(seed=3)
    agent.reset(facts := env.unwrapped.facts, 3)
    while not truncated:
        if facts.context.size and hasattr(agent, "preview"):
            agent.preview(facts.split(observation)[1])
        observation, _, _, truncated, info = env.step(agent.act())
        agent.observe(facts.split(observation)[0])
    assert info["cumulative_regret"] == pytest.approx(expected, rel=1e-12)


@over(LEARNERS)
@pytest.mark.parametrize("delay", [0, 5])
def test_the_defaults_beat_the_center(name, feedback, delay):
    env = task(name, feedback, horizon=1000, delay=delay)
    learned, still = (
        np.mean([play(nsenv.make_agent(who), env, seed).regret for seed in range(6)])
        for who in (name, "center")
    )
    assert learned < still


@over(GENERAL)
def test_every_problem_is_played_or_the_remedy_is_named(name, feedback):
    for env_id in BUILT_IN:
        env, agent = gym.make(env_id, feedback=feedback, horizon=100), nsenv.make_agent(name)
        if name == "restarted-re" and not env.unwrapped.facts.strong_convexity:
            with pytest.raises(nsenv.UsageError, match="period= and sigma="):
                play(agent, env, 0)
            agent = nsenv.make_agent(name, period=50, sigma=1.0)
        assert 0 <= play(agent, env, 0).regret < np.inf


@over(GENERAL)
@pytest.mark.parametrize("dim", [1, 200])
def test_one_and_many_dimensions(name, feedback, dim):
    env = task(name, feedback, dim=dim, horizon=60)
    regret, worst = (play(nsenv.make_agent(who), env, 0).regret for who in (name, "random"))
    assert 0 <= regret <= 3 * worst


@over([case for case in GENERAL if case[1] != "full"])
def test_a_missing_fact_is_named_with_an_option_that_supplies_it(name, feedback):
    agent, box = nsenv.make_agent(name), nsenv.Box(dim=2)
    try:
        agent.reset(nsenv.Facts(box, feedback), 0)
    except nsenv.UsageError as error:
        words = str(error).replace("=", " ").split()
        assert any(fact in str(error) for fact in (*BOUNDS, "budget"))
        assert any(option in words for option in parameters(agent_factory(name)))
    else:
        assert box.contains(actions(agent, bowl(feedback), 50)).all()


@over(CASES)
def test_bad_feedback_is_refused_and_harms_nothing(name, feedback):
    env, observe = task(name, feedback), bowl(feedback)
    agent = started(name, env)
    for bad in (np.full(env.observation_space.shape, np.nan), np.zeros(5)):
        with pytest.raises(nsenv.UsageError):
            agent.observe(bad)
    expected = actions(started(name, env), observe, 30)
    np.testing.assert_array_equal(actions(agent, observe, 30), expected)


@pytest.mark.parametrize("name", NAMES)
def test_feedback_that_cannot_be_used_is_refused_at_reset(name):
    for feedback in {"gradient", "value"} - set(usable_feedbacks(nsenv.make_agent(name))):
        with pytest.raises(nsenv.UsageError, match=f"cannot use {feedback} feedback"):
            started(name, gym.make("nsenv/Quadratic-v0", feedback=feedback))


@over(CASES)
def test_an_agent_that_joblib_carried_goes_on_alike(name, feedback, tmp_path):
    env = task(name, feedback)
    agent = started(name, env)
    joblib.dump((agent, env), tmp_path / "carried")
    copied, its_env = joblib.load(tmp_path / "carried", mmap_mode="r")
    expected = actions(agent, lambda x: env.step(x)[0], 100)
    np.testing.assert_array_equal(actions(copied, lambda x: its_env.step(x)[0], 100), expected)
