"""The tracker under value feedback: its parts against plain NumPy, and its play."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import nsenv
from nsenv.benchmark.run.episode import play
from nsenv.jit import OutMatrix, kernel
from nsenv_agents.value.tracker import ValueTrackerState
from nsenv_agents.value.tracker.constants import Constants
from nsenv_agents.value.tracker.filters import adjust, hessian, predict
from nsenv_agents.value.tracker.lanes import COUNT, add, dot, lanes, place, store

BOTTOM = np.array([0.4, -0.3])
TILTED = np.array([[3.0, 1.0], [1.0, 1.0]])
DOMAINS = {
    "box": nsenv.Box([100.0, -3.0, 0.0], [102.0, 5.0, 0.5]),
    "ball": nsenv.Ball(2.0, center=[1.0, -1.0, 0.0]),
    "simplex": nsenv.Simplex(3),
    "wide simplex": nsenv.Simplex(9),
    "polytope": nsenv.Polytope([[-1, 0], [0, -1], [1, 2], [3, 1]], [0, 0, 4, 6]),
}
each_domain = pytest.mark.parametrize("domain", DOMAINS.values(), ids=DOMAINS)
ROUND_BOWL = {"strong_convexity": 1.0, "smoothness": 1.0}


class ValueTracker(nsenv.CompiledAgent):
    start = None

    def build(self, facts):
        return ValueTrackerState(facts, self.start)


def run(loss, rounds, domain=None, agent=None, seed=0, **facts):
    agent, played = agent or ValueTracker(), []
    agent.reset(nsenv.Facts(domain or nsenv.Box(dim=2), "value", **facts), seed)
    for t in range(rounds):
        played.append(agent.act())
        agent.observe(loss(t, played[-1]))
    return np.array(played)


def bowl(x, matrix=None):
    return (x - BOTTOM) @ (np.eye(2) if matrix is None else matrix) @ (x - BOTTOM) / 2


def regret(agent, seeds=6, problem="Quadratic", **options):
    env = gym.make(f"nsenv/{problem}-v0", feedback="value", **options)
    return np.mean([play(agent, env, seed).regret for seed in range(seeds)])


def random_belief():
    facts, rng = nsenv.Facts(nsenv.Box(dim=2), "value"), np.random.default_rng(0)
    belief = ValueTrackerState(facts).belief
    size = belief.features.size
    roots = rng.normal(size=(COUNT, size, size))
    belief.means[0] = rng.normal(size=(size, COUNT))
    belief.covariances[0] = (roots @ roots.transpose(0, 2, 1)).reshape(COUNT, -1).T
    return belief


def moments(belief):
    size = belief.features.size
    return belief.means[0].T.copy(), belief.covariances[0].T.reshape(-1, size, size).copy()


def test_lanes_compute_as_numpy_does():
    def formula(rows: OutMatrix, number: float) -> float:
        first, second = lanes(rows[0]), place(rows[1])
        store(rows[0], np.sqrt(np.maximum(first, 0.1)) / rows[2] - number * second)
        add(second, np.minimum(-first + 2, rows[2] * second))
        store(rows[2], number)
        return dot(1 / (first - number), rows[1])

    plain, compiled = np.tile(np.random.default_rng(0).normal(size=(3, COUNT)), (2, 1, 1))
    assert kernel(formula)(compiled, 0.7) == pytest.approx(formula(plain, 0.7))
    np.testing.assert_array_equal(compiled, plain)


def test_a_measurement_is_bayes_rule():
    belief = random_belief()
    means, covariances = moments(belief)
    features = np.linspace(-1, 2, belief.features.size)
    predictions, variances = predict(belief, features)
    adjust(belief, 0.7 - predictions, 1 / (variances + 0.2))
    before = np.linalg.inv(covariances)
    after = np.linalg.inv(before + np.outer(features, features) / 0.2)
    expected = after @ (before @ means[..., None] + features[:, None] * 0.7 / 0.2)
    np.testing.assert_allclose(moments(belief)[0], expected[..., 0], atol=1e-7)
    np.testing.assert_allclose(moments(belief)[1], after, atol=1e-7)


def test_moving_the_origin_changes_no_prediction():
    def prediction(x):
        way, features = x - belief.model.origin, np.zeros(belief.features.size)
        features[:5] = *way, 0, 0, 1
        for i, j in np.ndindex(2, 2):
            features[hessian(2, i, j)] += way[i] * way[j] / 2
        return predict(belief, features)

    belief = random_belief()
    before = prediction(BOTTOM)
    belief.visit(0, np.array([-0.2, 0.6]))
    assert belief.model.origin.tolist() == [-0.2, 0.6]
    np.testing.assert_allclose(prediction(BOTTOM), before)


def test_it_learns_a_tilted_bowl_from_values_alone():
    agent = ValueTracker()
    played = run(lambda t, x: bowl(x, TILTED), 400, agent=agent)
    np.testing.assert_allclose(played[-1], BOTTOM, atol=0.01)
    learned = agent.state.belief.model.hessian * agent.state.scale.unit
    np.testing.assert_allclose(learned, TILTED, atol=0.6)


@each_domain
def test_it_finds_a_minimum_on_the_boundary(domain):
    rng, scales = np.random.default_rng(0), domain.high - domain.low
    outside = domain.center + scales * np.linspace(0.9, -0.2, domain.dim)

    def loss(x):
        return np.sum(((x - outside) / scales) ** 2 * np.linspace(1, 2, x.size))

    best = minimize(loss, domain.center, constraints={"type": "ineq", "fun": domain.slacks}).fun
    played = run(lambda t, x: loss(x) + 0.002 * rng.normal(), 1500, domain)
    assert np.mean([loss(x) for x in played[-300:]]) - best < 0.05 * (loss(domain.center) - best)


@each_domain
@pytest.mark.parametrize("size", [0.0, 1e-200, 1.0, 1e12, 1e200])
@pytest.mark.parametrize(
    "facts", [{}, {"noise": 0.0, **ROUND_BOWL}, {"noise": 0.1, "smoothness": 5.0}]
)
def test_play_stays_in_the_domain_under_any_values(domain, size, facts):
    rng = np.random.default_rng(0)
    played = run(lambda t, x: size * (1 + rng.standard_cauchy()), 200, domain, **facts)
    assert domain.contains(played).all()


@pytest.mark.parametrize("stated", [False, True])
def test_units_and_an_offset_change_nothing(stated):
    noise = 0.05 * np.random.default_rng(0).normal(size=200)

    def played(length, unit, offset):
        facts = {"noise": 0.05 * unit, "smoothness": 4 * unit / length**2} if stated else {}
        domain = nsenv.Box(-length, length, dim=2)

        def loss(t, x):
            return unit * (bowl(x / length, TILTED) + noise[t] + offset)

        return run(loss, 200, domain, **facts) / length

    np.testing.assert_allclose(played(1e4, 1e-9, 500.0), played(1.0, 1.0, 0.0), atol=1e-6)


@pytest.mark.parametrize("kind", ["walk", "wave", "ramp", "jumps"])
def test_a_drifting_level_costs_little(kind):
    rng, steps = np.random.default_rng(0), np.arange(2000)
    levels = {
        "walk": np.cumsum(0.05 * rng.normal(size=steps.size)),
        "wave": np.sin(steps / 30),
        "ramp": 0.02 * steps,
        "jumps": rng.normal(size=5)[steps // 400],
    }

    def cost(level):
        values = level + 0.1 * np.random.default_rng(1).normal(size=(3, steps.size))
        facts = {"noise": 0.1, "horizon": steps.size, **ROUND_BOWL}
        plays = [run(lambda t, x, v=v: bowl(x) + v[t], steps.size, **facts) for v in values]
        return np.sum((np.array(plays) - BOTTOM) ** 2) / 2

    assert cost(levels[kind]) < 2 * cost(0.0)


def test_on_a_walk_it_beats_the_best_filter_that_uses_slopes_alone():
    """Probes of radius r cost r²/2, and leave it an error that costs d^1.5·step·noise/2r."""
    step, noise, horizon = 0.004, 0.05, 10_000
    floor = 1.5 * (2**1.5 * step * noise / 2) ** (2 / 3) * horizon
    drift = {"kind": "walk", "step": step}
    assert regret(ValueTracker(), noise=noise, horizon=horizon, drift=drift) < floor


@pytest.mark.parametrize(
    "options",
    [
        {"dim": 1000},
        {"dim": 1000, "drift": "switch"},
        {"dim": 200, "drift": "sine"},
        {"dim": 100, "noise": 3},
        {"dim": 10, "domain": "simplex"},
        {"noise": 30},
    ],
)
def test_where_little_can_be_learned_it_is_no_worse_than_the_center(options):
    assert regret(ValueTracker(), 1, **options) < 1.01 * regret(
        nsenv.make_agent("center"), 1, **options
    )


@pytest.mark.parametrize(
    ("options", "factor"),
    [
        ({"delay": 1}, 1.15),
        ({"delay": 25}, 1.5),
        ({"queries": 2}, 1.0),
        ({"queries": 3, "delay": 2}, 1.0),
        ({"movement_cost": 30}, 2.5),
        ({"movement_cost": 0.5, "movement_norm": 1}, 3.0),
    ],
)
def test_delay_queries_and_movement_costs(options, factor):
    task = {"noise": 0.1, "horizon": 2000, "comparator": "minimum"}
    task["drift"] = {"kind": "walk", "step": 0.004}
    assert regret(ValueTracker(), **task, **options) < factor * regret(ValueTracker(), **task)


def test_noise_that_the_first_values_hide_is_found():
    noise = 0.2 * np.random.default_rng(0).normal(size=600)
    noise[:12] /= 100
    played = run(lambda t, x: bowl(x, TILTED) + noise[t], noise.size)
    assert np.mean([bowl(x, TILTED) for x in played[-200:]]) < 0.06


@pytest.mark.parametrize("bound", [6, 30, 200])
@pytest.mark.parametrize(
    ("options", "is_stated"),
    [
        ({}, True),
        ({}, False),
        ({"noise": 1.0}, True),
        ({"delay": 3}, False),
        ({"queries": 2}, False),
    ],
)
def test_on_rows_that_differ_it_beats_the_center_whatever_the_bounds(bound, options, is_stated):
    class Live(ValueTracker):
        def build(self, facts):
            return super().build(facts if is_stated else facts.amended(noise=None))

    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1500, 3))
    table = pd.DataFrame(rows, columns=list("abc")).assign(
        y=rows @ [2, -1, 1] + rng.normal(size=1500)
    )
    task = {"problem": "Regression", "data": table, "target": "y", "columns": list("abc")}
    task |= {"bounds": (-bound, bound), **options}
    assert regret(Live(), **task) < regret(nsenv.make_agent("center"), 1, **task)


def test_noise_that_is_the_same_everywhere_keeps_the_model():
    agent, rng = ValueTracker(), np.random.default_rng(0)
    for seed in range(20):
        run(lambda t, x: bowl(x) + 0.002 * t + 0.2 * rng.normal(), 300, agent=agent, seed=seed)
        assert not agent.state.inspection.is_rough


def test_where_the_minimizer_stays_near_the_center_it_soon_stops_probing():
    task = {"dim": 30, "drift": "ou", "seeds": 20}
    assert regret(ValueTracker(), **task) < 1.02 * regret(nsenv.make_agent("center"), **task)


def test_the_running_sums_of_regret_are_those_of_the_blocks():
    agent = ValueTracker()
    run(lambda t, x: np.sum((x - 0.3) ** 2), 111, nsenv.Box(dim=9), agent, noise=0.1, **ROUND_BOWL)
    belief = agent.state.belief
    np.testing.assert_allclose(belief.regrets, belief.block_regrets.sum(axis=0))


def test_noise_too_loud_for_the_episode_keeps_it_at_the_center():
    noise = np.random.default_rng(0).normal(size=1000)

    def played(**facts):
        return run(lambda t, x: bowl(x) + noise[t], noise.size, noise=1.0, **ROUND_BOWL, **facts)

    assert not played(horizon=1000).any()
    assert played(horizon=10_000).any()
    assert played().any()


def test_the_gradient_bound_narrows_the_first_probes():
    def cost(bound):
        facts = {"noise": 0.2, "horizon": 1000, "gradient_bound": bound, **ROUND_BOWL}
        return np.sum(run(lambda t, x: x @ x / 2, 200, **facts) ** 2)

    assert cost(1.3 * 2**0.5) < cost(None) / 2
    assert cost(2 * 2**0.5) == pytest.approx(cost(None))


def test_probes_that_gain_nothing_spend_no_more_than_the_advance():
    agent = ValueTracker()
    facts = {"noise": 0.3, "horizon": 1000, **ROUND_BOWL}
    run(None, 0, agent=agent, **facts)
    advance = Constants().advance * 1000 * agent.state.belief.regret
    assert 0 < np.sum(run(lambda t, x: x @ x / 2, 1000, **facts) ** 2) / 2 < advance


@pytest.mark.parametrize(
    "options",
    [{"dim": 40, "drift": "contextual"}, {"dim": 150, "drift": "sine", "noise": 0.1}],
    ids=["noise beyond what is stated", "an estimate that goes stale"],
)
def test_among_many_coordinates_it_is_not_led_astray(options):
    assert regret(ValueTracker(), **options) < 1.02 * regret(nsenv.make_agent("center"), **options)


def test_a_smooth_loss_with_no_noise_and_no_bound_keeps_the_model():
    played = run(lambda t, x: bowl(x - 0.001 * t, TILTED), 400, noise=0.0)
    np.testing.assert_allclose(played[-20:].mean(axis=0), BOTTOM + 0.39, atol=0.03)


def test_it_can_start_from_a_point_that_was_found_earlier():
    agent = ValueTracker()
    agent.start = BOTTOM
    played = run(lambda t, x: bowl(x), 50, agent=agent, noise=0.05, **ROUND_BOWL)
    np.testing.assert_allclose((played[::2] + played[1::2]) / 2, [BOTTOM] * 25, atol=0.01)
