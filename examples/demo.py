"""What `make demo` runs: PPO beside the baselines, then RE against SVR under value feedback."""

import shutil
from pathlib import Path

import gymnasium as gym

import nsenv
from nsenv_agents import rl

OUT = Path("runs/demo")


def fresh(name):
    """Return one of the demo's own folders, without what an earlier demo left there."""
    shutil.rmtree(OUT / name, ignore_errors=True)
    return OUT / name


def show(name, agents, env, seeds):
    folder = fresh(name)
    results = nsenv.compare(agents, env, seeds, out=folder, progress=True)
    print(results)
    print(f"Report: {results.report(folder)}\n")


def main():
    env = gym.make("nsenv/Quadratic-v0")
    print("1. Training PPO on a quadratic whose center takes a random walk", flush=True)
    ppo = rl.train("ppo", env, seed=0, out=fresh("ppo"), steps=300_000, progress=True)

    print("\n2. Gradient feedback: PPO beside the baselines", flush=True)
    show("gradient", [ppo, "kalman", "restarted-ogd", "ogd", "center"], env, seeds=20)

    print("3. Value feedback: restarted RE against the SVR surrogate", flush=True)
    env = gym.make("nsenv/Quadratic-v0", feedback="value", noise=0.1)
    show("value", ["restarted-re", "svr", "center"], env, seeds=20)


if __name__ == "__main__":
    main()
