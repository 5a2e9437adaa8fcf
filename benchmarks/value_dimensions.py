"""The tracker's regret under value feedback over that of `center`, by dimension and task."""

import argparse

import gymnasium as gym

import nsenv
from nsenv.benchmark.run.episode import play

SEEDS = {2: 400, 5: 200, 20: 100, 100: 40, 1000: 4}  # by dimension: a small one varies more
DRIFTS = "constant", "walk", "switch", "sine", "decay", "regimes", "ou", "trend", "contextual"
PROBLEMS = "Pricing", "Newsvendor", "Regression", "Portfolio", "Spline"
TABLES = {
    "drifts": {drift: ("Quadratic", {"drift": drift}) for drift in DRIFTS},
    "problems": {problem: (problem, {}) for problem in PROBLEMS},
    "limits": {
        **{
            f"{drift}, noise {noise}": ("Quadratic", {"drift": drift, "noise": noise})
            for drift in ("walk", "ou")
            for noise in (0.6, 1)
        },
        "ou, ρ = 0.99": ("Quadratic", {"drift": {"kind": "ou", "rho": 0.99}}),
        "Pricing, ou": ("Pricing", {"drift": "ou"}),
        "Pricing, band 0.5": ("Pricing", {"band": 0.5}),
    },
}


def ratio(problem, options, seeds):
    env = gym.make(f"nsenv/{problem}-v0", feedback="value", **options)
    tracker, center = (
        sum(play(agent, env, seed).regret for seed in range(seeds))
        for agent in map(nsenv.make_agent, ("tracker", "center"))
    )
    return tracker / center


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    tasks = TABLES[parser.parse_args().table]
    print(f"| d | {' | '.join(tasks)} |\n|--:|{'--:|' * len(tasks)}")
    for dim, seeds in SEEDS.items():
        ratios = [ratio(name, {"dim": dim, **options}, seeds) for name, options in tasks.values()]
        print(f"| {dim:,} | {' | '.join(f'{one:.3f}' for one in ratios)} |")
