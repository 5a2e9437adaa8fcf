import numpy as np
import pytest
from scipy import signal, stats

import nsenv
from nsenv.benchmark.records import Pairing, Record
from nsenv.benchmark.stats.blocks import independent_blocks
from nsenv.benchmark.stats.overall import Overall, interquartile_mean
from nsenv.benchmark.stats.samples import Sample


def record(seed, regrets, data):
    regrets = np.atleast_1d(regrets)
    unused = dict.fromkeys(Record._fields, 0) | Record._field_defaults
    fields = {"regret": regrets.sum(), "rounds": len(regrets), "increments": regrets}
    return Record(**unused | fields | {"seed": seed, "minimizers": data})


def results_of(regrets, data=None):
    """Build results from {agent: array[env, seed]}, or with `data` from [env, seed, round]."""
    count, seeds = np.shape(next(iter(regrets.values())))[:2]
    shared = {"seeds": list(range(seeds)), "replay": data is not None, "bounds_from_data": False}
    envs = [{"name": f"e{i}", "tags": [f"t{i % 2}"], **shared} for i in range(count)]
    about = {"training_seeds": [None], "training_steps": [None], "is_policy": False}
    records = {
        Pairing(f"e{i}", agent): {
            seed: record(seed, r, () if data is None else data[i]) for seed, r in enumerate(row)
        }
        for agent, table in regrets.items()
        for i, row in enumerate(table)
    }
    return nsenv.Results(envs, [{"name": agent, **about} for agent in regrets], records, [])


def replayed(demands):
    """Two fixed orders, on one table of demand for each env."""
    orders = {"center": 0.0, "high": 1.0}
    return results_of({a: np.abs(demands - x)[:, None] for a, x in orders.items()}, demands)


def ar1(rng, rho, shape):
    shocks = rng.normal(size=shape)
    shocks[:, 1:] *= np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], shocks)


def coverage(tables, truth):
    estimates = [Sample(np.atleast_2d(table)).estimate() for table in tables]
    return np.mean([found.low <= truth <= found.high for found in estimates])


@pytest.mark.parametrize("law", [stats.norm(5), stats.expon(), stats.lognorm(0.8), stats.chi2(1)])
def test_intervals_cover_skewed_means(law):
    assert 0.92 <= coverage(law.rvs((3000, 20), random_state=0), law.mean()) <= 0.98


def test_intervals_cover_real_regrets():
    episodes = nsenv.compare(["center", "ogd"], "nsenv/Quadratic-v0", seeds=1000).episodes
    for _, pool in episodes.groupby("agent").regret:
        assert coverage(np.random.default_rng(0).choice(pool, (2000, 20)), pool.mean()) >= 0.92


@pytest.mark.parametrize("spread", [0.1, 3.0])
def test_intervals_cover_with_three_training_seeds(spread):
    rng = np.random.default_rng(1)
    learners, episodes = spread * rng.normal(size=(2000, 3, 1)), rng.normal(size=(2000, 1, 20))
    assert coverage(learners + episodes + rng.normal(size=(2000, 3, 20)), 0.0) >= 0.92


def test_differences_are_paired():
    hardness, gap = np.random.default_rng(0).uniform(0, 100, 20), np.linspace(0.5, 1.5, 20)
    row = results_of({"a": [hardness + gap], "b": [hardness]}).differences().iloc[0]
    expected = stats.ttest_rel(hardness + gap, hardness).confidence_interval()
    assert (row.agent, row.baseline) == ("a", "b")
    assert (row.difference, row.low, row.high) == pytest.approx((1, *expected))


def test_a_regret_interval_stops_at_zero():
    assert results_of({"a": [[0.1, 0.2, 30.0]]}).summary().low[0] == 0


def test_one_seed_is_said_to_be_too_few():
    results = nsenv.compare("center", ["nsenv/Quadratic-v0", "nsenv/Newsvendor-v0"], seeds=1)
    assert results.summary().low.isna().all() and results.ranking().low.isna().all()
    assert str(results).count("too few seeds") == 2


def test_scores_improvement_and_profiles_follow_their_definitions():
    rng = np.random.default_rng(2)
    regrets = {"center": rng.uniform(5, 15, (4, 8)), "wild": rng.lognormal(3, 1, (4, 8))}
    results = results_of(regrets)
    scores = 1 - regrets["wild"] / regrets["center"].mean(axis=1, keepdims=True)
    ranking = results.ranking()
    assert list(ranking.agent) == ["center", "wild"] and ranking.score[1] < 0
    assert ranking.score[1] == pytest.approx(stats.trim_mean(scores.ravel(), 0.25))
    assert results.ranking("t1").score[1] == pytest.approx(
        stats.trim_mean(scores[1::2].ravel(), 0.25)
    )
    assert ranking.equals(results_of(regrets).ranking())
    wins = results.improvement().set_index("agent").probability
    assert wins["wild"] == pytest.approx((regrets["wild"] < regrets["center"]).mean())
    profile = results.profiles().query("agent == 'wild'")
    np.testing.assert_allclose(profile.share, [(scores > level).mean() for level in profile.score])


def test_winning_every_run_is_not_certainty():
    row = results_of({"a": np.ones((3, 20)), "b": np.full((3, 20), 2.0)}).improvement().iloc[0]
    expected = stats.binomtest(20, 20).proportion_ci(method="wilson")
    assert (row.probability, row.low, row.high) == pytest.approx((1, *expected))


def test_each_env_weighs_the_same_in_the_interquartile_mean():
    few, many = np.array([[[1.0, 7.0]]]), np.array([[[2.0, 3.0, 4.0, 9.0]]])
    expected = stats.trim_mean([1, 1, 7, 7, 2, 3, 4, 9], 0.25)
    assert interquartile_mean([few, many])[0] == pytest.approx(expected)


def test_the_score_interval_covers_when_envs_share_their_luck():
    rng, hits = np.random.default_rng(3), []

    def draw(seeds):
        luck = rng.lognormal(0, 0.5, (1, seeds))
        return {"center": np.full((3, seeds), 10.0), "a": luck * [[1], [2], [3]]}

    truth = stats.trim_mean(1 - draw(200_000)["a"].ravel() / 10, 0.25)
    ratio = stats.gmean([1, 2, 3]) * stats.lognorm(0.5).mean() / 10
    for _ in range(150):
        overall = Overall(results_of(draw(20)))
        found = [(overall.score("a"), truth), (overall.ratio("a"), ratio)]
        hits.append([estimate.low <= value <= estimate.high for estimate, value in found])
    assert np.mean(hits, axis=0).min() >= 0.92


def test_bootstrap_percentiles_are_expanded():
    regrets = np.array([1, 1.1, 1.2, 1.3, 1.5, 2, 3, 9]) + 20
    row = results_of({"a": [regrets], "center": np.ones((1, 8))}).ranking().iloc[1]
    level = 2 * stats.norm.cdf(stats.t.ppf(0.975, 7) * np.sqrt(8 / 7)) - 1
    options = {"confidence_level": level, "method": "percentile", "n_resamples": 50_000, "rng": 0}
    high = stats.bootstrap([regrets], np.mean, **options).confidence_interval.high
    assert row.ratio_high - row.ratio == pytest.approx(high - regrets.mean(), rel=0.06)


def test_two_seeds_give_students_interval_across_envs():
    row = results_of({"a": [[2.0, 2.02]], "center": [[1.0, 1.0]]}).ranking().iloc[1]
    expected = stats.ttest_1samp(np.log([2, 2.02]), 0).confidence_interval()
    assert np.log([row.ratio_low, row.ratio_high]) == pytest.approx(expected, abs=0.003)


def test_one_failed_task_is_not_trimmed_out_of_the_rank():
    regrets = {"center": [10] * 5, "steady": [1] * 5, "brittle": [0.5] * 4 + [500]}
    results = results_of({a: np.outer(means, [0.9, 1.1]) for a, means in regrets.items()})
    rows = results.ranking().set_index("agent")
    assert list(rows.index) == ["steady", "brittle", "center"] and rows.score.idxmax() == "brittle"
    assert rows.ratio["brittle"] == pytest.approx(stats.gmean(regrets["brittle"]) / 10)
    assert (rows.worst_ratio["brittle"], rows.worst_env["brittle"]) == (pytest.approx(50), "e4")
    assert list(results.ranking(reference="steady").ratio) == pytest.approx(10 * rows.ratio)
    skills = results.skills().set_index(["tag", "agent"])
    assert skills.loc["t1", "brittle"][["envs", "rank"]].tolist() == [2, 1]
    assert skills.ratio["t0", "brittle"] == pytest.approx(stats.gmean([0.05, 0.05, 50]))


def test_no_regret_on_one_env_does_not_hide_the_others():
    regrets = {"center": [1, 1, 0], "a": [0, 0.1, 0], "b": [0, 0.4, 0]}
    results = results_of({a: np.outer(means, [0.9, 1.1]) for a, means in regrets.items()})
    assert list(results.ranking().ratio) == pytest.approx([1e-5, 2e-5, 1])
    assert "counts as 1e-09: a, b." in str(results) and "any regret there: e2" in str(results)
    with pytest.raises(nsenv.UsageError, match="no regret on e0"):
        results.ranking(reference="a")


def test_missing_runs_give_no_rank_but_leave_other_skills():
    results = results_of({"center": np.full((2, 3), 2.0), "flaky": np.ones((2, 3))})
    del results.records[Pairing("e1", "flaky")][2]
    assert results.ranking().why_no_interval.tolist() == ["", "missing runs"]
    flaky = results.skills().query("agent == 'flaky'")
    np.testing.assert_allclose(flaky.ratio, [0.5, np.nan])


def test_a_tasks_own_reference_shows_only_there():
    results = results_of({"center": np.full((2, 3), 2.0), "floor": np.ones((2, 3))})
    results.envs["e0"]["reference"] = {"agent": "floor"}
    del results.records[Pairing("e1", "floor")]
    assert results.summary().agent.tolist() == ["floor", "center", "center"]
    assert results.ranking().agent.tolist() == ["center"]


@pytest.mark.parametrize(
    ("rho", "weekly", "shown"),
    [(0, 0, 0.9), (0.5, 2, 0.9), (0.8, 0, 0.2), (0.97, 0, 0), (0.97, 2, 0), (0.99, 0, 0)],
)
def test_intervals_shown_on_a_table_cover(rho, weekly, shown):
    season = weekly * np.sin(2 * np.pi * np.arange(365) / 7)
    results = replayed(ar1(np.random.default_rng(4), rho, (200, 365)) + season)
    pairs = [[Sample.of(results, e, a, [0]) for a in results.agents] for e in results.envs]
    values, low, high = np.array([one.estimate(other) for one, other in pairs]).T
    hits = ((low <= values.mean()) & (values.mean() <= high))[np.isfinite(low)]
    assert len(hits) >= 200 * shown
    assert hits.mean() >= 0.9 if shown else len(hits) <= 2


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("season", [1.5, 5])
def test_a_season_does_not_hide_slow_swings(season, stride):
    week = season * np.sin(2 * np.pi * np.arange(365) / 7)
    demands = (ar1(np.random.default_rng(7), 0.97, (2000, 365)) + week)[:, ::stride]
    assert sum(independent_blocks(demand, []) > 0 for demand in demands) <= 2


def test_one_dependent_table_withholds_intervals_there_and_across_envs():
    demands = np.random.default_rng(5).normal(size=(2, 365))
    assert "too few" not in str(replayed(demands))
    demands[1] += np.linspace(-2, 2, 365)
    results, why = replayed(demands), "too few independent blocks"
    assert results.summary().why_no_interval.tolist() == ["", "", why, why]
    for frame in (results.differences()[1:], results.ranking(), results.improvement()):
        assert frame.low.isna().all() and set(frame.why_no_interval) == {why}
    assert np.isnan(results.ranking().set_index("agent").ratio_low["high"])
    assert results.ranking("t0").ratio_low.notna().all() and why in str(results)


def test_a_short_table_says_why_it_has_no_interval_and_how_many_rounds_were_played():
    text = str(replayed(np.random.default_rng(6).normal(size=(1, 30))))
    assert "1 seed of 30 rounds" in text and "fewer than 80 rounds" in text


def test_regret_that_can_be_negative_is_neither_cut_at_zero_nor_made_a_ratio():
    regrets = {"center": [[9, 10, 11]] * 2, "a": [[1, 2, 3], [-3, 1, 5]]}
    results = results_of(regrets | {"b": [[1, 2, 3], [-8, -7, -6]]})
    results.envs["e1"]["may_be_negative"] = True
    row = results.summary().set_index(["env", "agent"]).loc["e1", "a"]
    expected = stats.ttest_1samp([-3, 1, 5], 0).confidence_interval()
    assert (row["rank"], row.low, row.high) == pytest.approx((2, *expected))
    assert set(results.ranking().why_no_interval) == {"some regret is negative"}
    assert results.ranking().ratio.isna().all() and "negative on: e1." in str(results)
    assert results.ranking("t0").ratio.tolist() == pytest.approx([0.2, 0.2, 1])
