"""Train each recipe from three seeds and score it on 100 episodes: the tables of docs/rl.md.

    python benchmarks/rl.py [recipes] [value] [transfer] [--out runs/rl]

Trained folders are kept under --out, so a second run only scores them.
"""

import argparse
from pathlib import Path

import gymnasium as gym

import nsenv
from nsenv.wrappers import VariationBudget
from nsenv_agents import rl
from nsenv_agents.rl.folder import find_runs
from nsenv_agents.rl.recipes import RECIPES

TRAINING_SEEDS, EPISODES = (0, 1, 2), 100
MIXTURE = {
    "kind": "mixture",
    "parts": [{"kind": "walk", "step": 0.005}, {"kind": "walk", "step": 0.02}, "sine", "switch"],
}


def quadratic(**options):
    return gym.make("nsenv/Quadratic-v0", **options)


def trained(algo, env, folder):
    policies = rl.train(algo, env, TRAINING_SEEDS, folder, progress=True)
    runs = find_runs(folder)
    seconds = [run.cpu_seconds for run in runs]
    print(f"{folder}: {runs[0].steps_trained:,} steps a seed, CPU seconds {seconds}", flush=True)
    return policies


def show(agents, env):
    summary = nsenv.compare(agents, env, seeds=EPISODES).summary()
    print(summary[["agent", "regret", "low", "high"]].round(2).to_string(index=False), flush=True)


def recipes(out):
    env = quadratic()
    agents = {algo: trained(algo, env, out / algo) for algo in RECIPES}
    agents["restarted-ogd, tuned"] = nsenv.tune("restarted-ogd", env)
    show(agents | {name: name for name in ("kalman", "tracker", "restarted-ogd", "center")}, env)


def value(out):
    env = quadratic(feedback="value", noise=0.1)
    agents = {"ppo": trained("ppo", env, out / "ppo-value")}
    agents["restarted-re, tuned"] = nsenv.tune("restarted-re", env)
    show(agents | {name: name for name in ("tracker", "restarted-re", "center")}, env)


def transfer(out):
    agents = {
        "ppo on the mixture": trained("ppo", quadratic(drift=MIXTURE), out / "ppo-mixture"),
        "ppo on the walk": trained("ppo", quadratic(), out / "ppo"),
        "tracker": "tracker",
    }
    envs = {
        "the mixture": quadratic(drift=MIXTURE),
        **{drift: quadratic(drift=drift) for drift in ("walk", "constant", "trend", "decay")},
        "walk, step 0.1": quadratic(drift={"kind": "walk", "step": 0.1}),
        "mixture, budget 0.001": VariationBudget(quadratic(drift=MIXTURE), 0.001),
        "mixture, budget 0.005": VariationBudget(quadratic(drift=MIXTURE), 0.005),
        "mixture, noise 0.05": quadratic(drift=MIXTURE, noise=0.05),
        "mixture, noise 1": quadratic(drift=MIXTURE, noise=1.0),
    }
    summary = nsenv.compare(agents, envs, seeds=EPISODES).summary()
    summary["cell"] = summary.apply("{0.regret:.2f} [{0.low:.2f}, {0.high:.2f}]".format, axis=1)
    print(summary.pivot(index="env", columns="agent", values="cell").loc[list(envs)].to_string())


if __name__ == "__main__":
    tables = {table.__name__: table for table in (recipes, value, transfer)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=", ".join(tables))
    parser.add_argument("--out", type=Path, default=Path("runs/rl"))
    arguments = parser.parse_args()
    if set(arguments.tables) - set(tables):
        parser.error(f"choose from: {', '.join(tables)}")
    for name in arguments.tables or tables:
        tables[name](arguments.out)
