import os

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import nsenv
from nsenv.agent.registry import registered
from nsenv.benchmark.agent_specs import PerTask
from nsenv.benchmark.run.episode import play
from nsenv.benchmark.run.jobs import EnvCopies
from nsenv.benchmark.search import Search
from nsenv.benchmark.suites import load_suite
from nsenv.wrappers import VariationBudget
from nsenv_agents import OGD

QUADRATIC = "nsenv/Quadratic-v0"
TUNABLE = [name for name in registered("agents") if hasattr(nsenv.make_agent(name), "tuning_grid")]


def test_the_least_mean_regret_on_seeds_of_its_own_wins():
    env, steps = VariationBudget(gym.make(QUADRATIC), 1e-3), [0.001, 0.01, 0.5]
    tuned = nsenv.tune(OGD, env, {"step": steps}, seeds=3)
    by_hand = {
        step: np.mean([play(OGD(step), env, 2**64 + i).regret for i in range(3)]) for step in steps
    }
    assert {options["step"]: regret for options, regret in tuned.trials} == pytest.approx(by_hand)
    assert tuned.options == {"step": min(by_hand, key=by_hand.get)}


def test_compare_takes_the_result_and_it_beats_the_default():
    env = gym.make(QUADRATIC, drift="sine")
    tuned = nsenv.tune("restarted-ogd", env)
    results = nsenv.compare({"tuned": tuned, "default": "restarted-ogd"}, env, seeds=range(5))
    regrets = results.episodes.groupby("agent")["regret"].mean()
    assert regrets["tuned"] < regrets["default"]
    plain = nsenv.make_agent("restarted-ogd", **tuned.options)
    assert regrets["tuned"] == pytest.approx(
        np.mean([play(plain, env, s).regret for s in range(5)])
    )


@pytest.mark.parametrize("name", TUNABLE)
def test_every_declared_grid_runs(name):
    feedback = getattr(nsenv.make_agent(name), "feedbacks", ["value"])[0]
    domain = "simplex" if name == "eg" else "box"
    env_id = "nsenv/Regression-v0" if name == "rls" else QUADRATIC
    env = gym.make(env_id, feedback=feedback, horizon=60, domain=domain)
    tuned = nsenv.tune(name, env, seeds=1)
    assert tuned.trials[0][1] < tuned.trials[-1][1]


def test_fixed_options_stay_fixed():
    env = gym.make("nsenv/Newsvendor-v0", feedback="value", horizon=100)
    tuned = nsenv.tune("restarted-re", env, seeds=1, sigma=2.0, period=50)
    assert {(options["sigma"], options["period"]) for options, _ in tuned.trials} == {(2.0, 50)}
    assert len({options["eta"] for options, _ in tuned.trials}) == len(tuned.trials) > 1


def test_the_env_is_left_in_mid_episode():
    env, twin = gym.make(QUADRATIC), gym.make(QUADRATIC)
    env.reset(seed=1), twin.reset(seed=1)
    nsenv.tune("ogd", env, seeds=1)
    np.testing.assert_array_equal(env.step([0, 0])[0], twin.step([0, 0])[0])


def test_a_replayed_table_is_tuned_on_earlier_rows_only():
    def replay(later, rows=(60, 100)):
        data = pd.DataFrame({"sold": np.r_[np.linspace(10, 50, 60), np.full(40, later)]})
        options = {"columns": "sold", "rows": rows, "bounds": (0, 100)}
        return gym.make("nsenv/Newsvendor-v0", data=data, **options)

    assert nsenv.tune("ogd", replay(5.0)).trials == nsenv.tune("ogd", replay(95.0)).trials
    with pytest.raises(nsenv.UsageError, match="earlier"):
        nsenv.tune("ogd", replay(5.0, rows=None))


@pytest.mark.parametrize(
    ("agent", "arguments", "message"),
    [
        ("center", {}, "give grid="),
        ("one-point", {}, "cannot use gradient"),
        (OGD(), {}, "name or a class"),
        ("ogd", {"grid": {"step": 0.1}}, "list of values"),
        ("ogd", {"grid": {"step": []}}, "empty"),
        ("ogd", {"grid": [0.1]}, "list of dicts"),
        ("ogd", {"grid": {"rate": [1]}}, "its options are: step, sigma"),
        ("ogd", {"grid": {"step": [1]}, "step": 2}, "both in the grid and fixed"),
    ],
)
def test_mistakes_are_named(agent, arguments, message):
    with pytest.raises(nsenv.UsageError, match=message):
        nsenv.tune(agent, QUADRATIC, **arguments)


def short(**options):
    return gym.make(QUADRATIC, horizon=50, **options)


def test_several_envs_weigh_the_same_whatever_their_units():
    envs, grid = [short(noise=0.01), short(noise=3)], {"step": [0.01, 0.1, 0.9]}
    each = [{o["step"]: r for o, r in nsenv.tune("ogd", e, grid, 2).trials} for e in envs]
    both = {options["step"]: regret for options, regret in nsenv.tune("ogd", envs, grid, 2).trials}
    assert both == pytest.approx({s: np.sqrt(each[0][s] * each[1][s]) for s in grid["step"]})


def test_a_budget_and_a_limit_on_trials():
    grid = {"step": [0.01, 0.03, 0.1, 0.3]}
    whole = nsenv.tune("ogd", VariationBudget(short(), 1e-4, p=2), grid, 2).trials
    assert nsenv.tune("ogd", short(), grid, 2, budget={"budget": 1e-4, "p": 2}).trials == whole
    few = nsenv.tune("ogd", VariationBudget(short(), 1, p=2), grid, 2, budget=1e-4, trials=2).trials
    assert len(few) == 2 and all(trial in whole for trial in few)


def test_nothing_is_scored_on_rows_that_chose_it():
    sold = pd.Series(np.random.default_rng(0).uniform(10, 90, 300))

    def shop(**options):
        return gym.make("nsenv/Newsvendor-v0", bounds=(0, 100), **options)

    array, table = shop(drift=sold.to_numpy()[:, None]), shop(data=sold, rows=(100, 300))
    for tuned_for, scored in ((array, array), (table, shop(data=sold[50:150]))):
        with pytest.raises(nsenv.UsageError, match="tuned on rows"):
            nsenv.compare(nsenv.tune("ogd", tuned_for, seeds=1), scored, 1)
    assert nsenv.compare(nsenv.tune("ogd", table, seeds=1), table, 1).episodes.rounds.item() == 200
    assert nsenv.compare("ogd", table, 1, validation=True).episodes.rounds.item() == 100
    with pytest.raises(nsenv.UsageError, match="only the one episode"):
        nsenv.compare("ogd", array, 1, validation=True)


def descent(rate):
    def step(gradients, points):
        points = (0 if points is None else points) - rate * gradients
        return points, points

    return nsenv.Policy(step)


def test_a_policy_is_tuned_on_the_episodes_that_validation_plays(tmp_path):
    tuned = nsenv.tune(descent, short(), {"rate": [np.nan, 0.001, 0.1]}, seeds=3)
    assert tuned.options == {"rate": 0.1} and tuned.trials[-1][1] == np.inf
    for seeds, validation in ((3, True), (range(2**64, 2**64 + 3), False)):
        out = tmp_path / str(validation)
        for reused in (0, 3):
            results = nsenv.compare(tuned, short(), seeds, out, validation=validation)
            assert results.reused == reused
        episodes = nsenv.load_results(out).episodes
        assert episodes.regret.mean() == pytest.approx(tuned.trials[0][1])
        assert list(episodes.seed) == [2**64 + i for i in range(3)]
        assert set(episodes["tuned.rate"]) == {0.1} and "descent, tuned" in str(results)


SUITE = """
seeds = 2
tuning_seeds = 2
agents = ["center", { id = "ogd", tune = { step = [0.02, 0.9] } }]

[[envs]]
id = "nsenv/Quadratic-v0"
name = "shifted"
options = { horizon = 50, drift = "ou", noise = 3 }
train = { noise = 0 }
reference = { id = "kalman", kind = "floor" }

[[envs]]
id = "nsenv/Quadratic-v0"
name = "noisy"
options = { horizon = 50, noise = 3 }
"""


def test_a_suite_tunes_on_each_training_distribution_and_plays_its_references(tmp_path):
    (file := tmp_path / "suite.toml").write_text(SUITE)
    results = load_suite(file).run(out=tmp_path / "out")
    assert load_suite(file).run(out=tmp_path / "out").reused == len(results.episodes) == 10
    for one in (results, nsenv.load_results(tmp_path / "out")):
        tuned = one.episodes.query("agent == 'ogd, tuned'").groupby("env")["tuned.step"].first()
        assert tuned.to_dict() == {"shifted": 0.9, "noisy": 0.02}
        assert set(one.episodes.query("agent == 'reference'").env) == {"shifted"}
        assert one.envs["shifted"]["reference"]["kind"] == "floor" and one.failures.empty
    grid, envs = {"step": [0.02, 0.9]}, [short(drift="ou", noise=0), short(noise=3)]
    by_hand = nsenv.tune("ogd", envs, grid, 2)
    assert nsenv.tune("ogd", suite=file, grid=grid, seeds=2).trials == by_hand.trials


def test_a_suites_tuning_is_kept_but_never_stale(tmp_path, monkeypatch):
    class Scaled(OGD):
        def observe(self, gradient):
            super().observe(float(os.environ["LAB_SCALE"]) * gradient)

    def run(scale):
        monkeypatch.setenv("LAB_SCALE", scale)
        played.clear()
        results = nsenv.compare(PerTask("mine", search), short(), 1, tmp_path)
        return results.episodes["tuned.step"].item(), played.count([2**64])

    played, play_one = [], EnvCopies.play
    monkeypatch.setattr(EnvCopies, "play", lambda *a: played.append(a[2]) or play_one(*a))
    search = Search("mine", Scaled, {"step": [0.001, 0.1, 10]}, seeds=1)
    assert [run("1"), run("1"), run("100")] == [(0.1, 3), (0.1, 1), (0.001, 4)]


def test_negative_static_regret_is_tuned_as_it_is(tmp_path):
    options = {"drift": {"kind": "walk", "step": 0.05}, "horizon": 300, "noise": 0.05}
    dynamic = gym.make("nsenv/Quadratic-v0", **options)
    static, grid = gym.make(dynamic.spec, comparator="fixed-point"), {"step": [0.03, 0.6, 0.1]}
    tuned = nsenv.tune("ogd", static, grid, seeds=2)
    assert tuned.options == nsenv.tune("ogd", dynamic, grid, seeds=2).options == {"step": 0.6}
    assert tuned.trials[0][1] < tuned.trials[1][1] < 0
    with pytest.raises(nsenv.UsageError, match="negative regret"):
        nsenv.tune("ogd", [static, dynamic], grid, seeds=2)
    page = nsenv.compare([tuned, "center"], static, 2).report(tmp_path)
    assert "Regret here is static" in page.read_text(encoding="utf-8")
