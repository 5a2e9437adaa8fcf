"""Each compiled baseline against a plain NumPy reading of its paper."""

import gymnasium as gym
import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import softmax

import nsenv
from nsenv.benchmark.run.episode import play
from nsenv_agents import EG, OGD, ONS, Ader, FollowLeadingHistory, RestartedOGD, Scream, Sword

T, G = 120, 2.5
BALL = nsenv.Ball(1.5, center=[0.5, -0.5, 0.0])
D = BALL.diameter
TARGETS = BALL.center + np.cumsum(np.random.default_rng(0).normal(0, 0.3, (T, 3)), axis=0)


def gradient(t, x):
    return x - TARGETS[t]


def trajectory(agent, feedback=gradient, domain=BALL, gradient_bound=G, **known):
    """Return the points of the agent's own rule, with any shrinkage taken off."""
    agent.reset(nsenv.Facts(domain, "gradient", T, gradient_bound=gradient_bound, **known))
    holder = getattr(agent, "agent", agent)
    holder.state = getattr(holder.state, "inner", holder.state)
    played = []
    for t in range(T):
        played.append(agent.act())
        agent.observe(feedback(t, played[-1]))
    return np.array(played)


def assert_same(played, expected, tolerance=1e-9):
    np.testing.assert_allclose(played, list(expected), rtol=0, atol=tolerance)


def literal_ogd(step, period=T, from_center=False):
    x = BALL.center
    for t in range(T):
        if from_center and t % period == 0:
            x = BALL.center
        yield x
        x = BALL.project(x - step(t % period + 1) * gradient(t, x))


def test_ogd():
    assert_same(trajectory(OGD(), strong_convexity=2.0), literal_ogd(lambda k: 1 / (2 * k)))
    assert_same(trajectory(OGD()), literal_ogd(lambda k: D / (G * np.sqrt(k))))
    nearly_flat = literal_ogd(lambda k: min(1 / (0.1 * k), D / (G * np.sqrt(k))))
    assert_same(trajectory(OGD(), strong_convexity=0.1), nearly_flat)
    assert_same(trajectory(OGD(sigma=0.1)), literal_ogd(lambda k: 10 / k))


def test_restarted_ogd_by_default_and_as_in_the_paper():
    curved = {"strong_convexity": 0.5, "smoothness": 3.0}
    assert_same(
        trajectory(RestartedOGD(30), **curved), literal_ogd(lambda k: 1 / (k / 2 + 2.5), 30)
    )
    literal = literal_ogd(lambda k: 2 / k, 30, from_center=True)
    assert_same(trajectory(RestartedOGD(30, rule="paper"), **curved), literal)


class Reach:
    """Takes each point and its gradient, and returns D/R for the R before that gradient."""

    def __init__(self, first=1.0, least=1 / 16, warm_up=50):
        self.share, self.least, self.warm_up, self.squares = first, least, warm_up, []

    def __call__(self, x, g):
        self.squares.append(g @ g)
        earlier = self.share
        if len(self.squares) > 1:
            slope = g @ (x - self.x) / np.linalg.norm(x - self.x) / np.sqrt(np.mean(self.squares))
            change = np.clip(slope, -3, 3) / np.sqrt(len(self.squares) + self.warm_up)
            self.share = np.clip(self.share * np.exp(-change), self.least, 1)
        self.x = x
        return 1 / earlier


def test_ogd_with_a_learned_bound():
    def literal():
        x, reach = BALL.center, Reach(1e-3, 1e-9, 0)
        for t in range(T):
            yield x
            g = gradient(t, x)
            x = BALL.project(x - D / reach(x, g) * g / np.sqrt(np.sum(reach.squares)))

    assert_same(trajectory(OGD(), gradient_bound=None), literal())


def never_shorten(x, g):
    return 1.0


def literal_ader(G, reach=never_shorten):
    count = int(np.ceil(np.log2(1 + 4 * T / 7) / 2)) + 1
    steps = D / G * np.sqrt(np.minimum(4.0 ** np.arange(count) * 3.5 / T, 3.5 / T + 2))
    ranks = np.arange(1, count + 1)
    weights, experts = (1 + 1 / count) / (ranks * (ranks + 1)), np.tile(BALL.center, (count, 1))
    for t in range(T):
        yield (x := weights @ experts)
        g = gradient(t, x) / reach(x, gradient(t, x))
        weights = weights * np.exp(-(experts - x) @ g / (G * D * np.sqrt(t + 1)))
        weights, experts = weights / weights.sum(), BALL.project(experts - np.outer(steps, g))


def test_ader():
    assert_same(trajectory(Ader(rule="paper")), literal_ader(G))
    assert_same(trajectory(Ader()), literal_ader(G, Reach()))


def test_the_noise_counts_towards_the_size_of_a_gradient():
    assert_same(trajectory(Ader(rule="paper"), noise=2.0), literal_ader(np.sqrt(G**2 + 3 * 2.0**2)))


def literal_sword(L):
    count = int(np.ceil(np.log2(G**2 * T / (8 * D**2 * L**2)) / 2)) + 1
    steps = np.minimum(np.sqrt(D**2 / (8 * G**2 * T)) * 2.0 ** np.arange(count), 1 / (8 * L))
    experts = anchors = np.tile(BALL.center, (count, 1))
    past, guess, switching = np.zeros((3, count))
    rate, surprise = 1 / (8 * L * D**2), 0.0
    for t in range(T):
        yield (x := softmax(-past - rate * guess) @ experts)
        g = gradient(t, x)
        loss = experts @ g + switching
        past, surprise = past + rate * loss, surprise + np.ptp(loss - guess) ** 2
        rate = min(rate, np.sqrt(np.log(count) / max(surprise, 1e-300)))
        anchors = BALL.project(anchors - np.outer(steps, g))
        previous, experts = experts, BALL.project(anchors - np.outer(steps, g))
        switching = 2 * L * np.sum((experts - previous) ** 2, axis=1)
        guess = experts @ g + switching


@pytest.mark.parametrize("L", [0.01, 0.5])
def test_sword(L):
    assert_same(trajectory(Sword(), smoothness=L), literal_sword(L))


def literal_flh(sigma, L):
    experts, weights, x, squares = {1: BALL.center}, {1: 1.0}, BALL.center, []
    for t in range(1, T + 1):
        yield x
        g = gradient(t - 1, x)
        squares.append(g @ g)
        size = np.sqrt(np.mean(squares))
        alpha = sigma / size**2 if sigma else 1 / (size * D * np.sqrt(t))
        for birth, y in experts.items():
            age = t - birth + 1
            weights[birth] *= np.exp(-alpha * (g @ (y - x) + sigma / 2 * (y - x) @ (y - x)))
            step = 1 / (sigma * age + L - sigma) if sigma else min(D / (size * np.sqrt(age)), 1 / L)
            experts[birth] = BALL.project(y - step * (g + sigma * (y - x)))
        experts = {b: y for b, y in experts.items() if b + 4 * np.gcd(b, 2**20) > t + 1}
        total = sum(weights[birth] for birth in experts)
        x = sum(weights[birth] / total * y for birth, y in experts.items())
        weights = {birth: weights[birth] / total * t / (t + 1) for birth in experts}
        experts[t + 1], weights[t + 1] = x, 1 / (t + 1)


@pytest.mark.parametrize(("sigma", "L"), [(0.0, 0.01), (0.0, 1.0), (0.7, 0.7), (0.7, 4.0)])
def test_flh(sigma, L):
    played = trajectory(FollowLeadingHistory(), strong_convexity=sigma, smoothness=L)
    assert_same(played, literal_flh(sigma, L))


def test_flh_as_in_its_paper_ignores_the_smoothness():
    agent = FollowLeadingHistory(rule="paper")
    assert_same(trajectory(agent, strong_convexity=0.7, smoothness=4.0), literal_flh(0.7, 0.7))


def literal_ons(domain, gamma, feedback, reach=never_shorten):
    x, A = domain.center, np.eye(3) / (gamma * domain.diameter) ** 2
    inside = {"type": "ineq", "fun": domain.slacks}
    for t in range(T):
        yield x
        g = feedback(t, x) / reach(x, feedback(t, x))
        A = A + np.outer(g, g)
        x = y = x - np.linalg.solve(A, g) / gamma
        if not domain.contains(y):

            def distance(z, y=y, A=A):
                return (z - y) @ A @ (z - y) / A.trace(), 2 * A @ (z - y) / A.trace()

            x = minimize(distance, domain.project(y), jac=True, constraints=inside, tol=1e-15).x


RETURNS = np.random.default_rng(1).normal([0.05, 0.0, -0.05], 0.2, (T, 3))


def log_loss_gradient(t, x):
    return -RETURNS[t] / (1 + RETURNS[t] @ x)


def test_ons():
    assert_same(trajectory(ONS()), literal_ons(BALL, 1 / (8 * G * D), gradient, Reach()), 1e-5)
    simplex = nsenv.Simplex(3)
    played = trajectory(ONS(gamma=0.5), log_loss_gradient, simplex)
    assert played.min() == 0
    assert_same(played, literal_ons(simplex, 0.5, log_loss_gradient), 1e-5)


@pytest.mark.parametrize("cash", [True, False])
def test_eg_multiplies_shares_by_their_price_ratios(cash):
    env = gym.make("nsenv/Portfolio-v0", drift=RETURNS, noise=0, cash=cash)
    ratios = 1 + (np.column_stack([RETURNS, np.zeros(T)]) if cash else RETURNS)
    shares, growth = np.full(ratios.shape[1], 1 / ratios.shape[1]), []
    for ratio in ratios:
        growth.append(shares @ ratio)
        shares = shares * np.exp(0.7 * ratio / growth[-1])
        shares /= shares.sum()
    assert_same(play(EG(step=0.7), env, 0).losses, -np.log(growth))


def literal_scream(penalty, cost, reach=never_shorten):
    count = int(np.ceil(np.log2(1 + 2 * T) / 2)) + 1
    steps = D * np.sqrt(np.minimum(4.0 ** np.arange(count), 1 + 2 * T) / T)
    ranks = np.arange(1, count + 1)
    weights = (1 + 1 / count) / (ranks * (ranks + 1))
    experts = previous = np.tile(BALL.center, (count, 1))
    for t in range(T):
        yield (x := weights @ experts)
        g = gradient(t, x)
        H = G * reach(x, g)
        rate = np.sqrt(2 / ((2 * penalty + H) * (penalty + H) * D**2 * (t + 1)))
        weights = weights * np.exp(-rate * (experts @ g + cost(experts - previous)))
        weights, previous = weights / weights.sum(), experts
        experts = BALL.project(experts - np.outer(steps, g) / np.sqrt(H * (penalty + H)))


def test_scream_as_in_its_paper_and_under_each_movement_cost():
    paper = literal_scream(2.0, lambda moves: 2 * np.linalg.norm(moves, axis=1))
    assert_same(trajectory(Scream(penalty=2)), paper)
    squared = literal_scream(D, lambda moves: np.sum(moves**2, axis=1), Reach())
    assert_same(trajectory(Scream(), movement_cost=2), squared)
    absolute = literal_scream(2 * np.sqrt(3), lambda moves: 2 * np.abs(moves).sum(axis=1), Reach())
    assert_same(trajectory(Scream(), movement_cost=2, movement_norm=1), absolute)
