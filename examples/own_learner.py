"""Train with your own Stable-Baselines3 code, save it, and set it beside the baselines."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from stable_baselines3 import A2C
from stable_baselines3.common.vec_env import VecNormalize

import nsenv
from nsenv.wrappers import FeedbackAverages, History, Moves
from nsenv_agents import rl

ENV = "nsenv/Quadratic-v0"
STEPS = 30_000  # a glimpse: a million steps come close to `kalman`

wrappers = [Moves, FeedbackAverages, partial(History, length=2)]
envs = VecNormalize(rl.training_vec_env(ENV, n_envs=64, wrappers=wrappers), gamma=0.5)
network = {"net_arch": [32, 32], "log_std_init": -1.5}
model = A2C("MlpPolicy", envs, gamma=0.5, normalize_advantage=True, policy_kwargs=network, seed=0)
model.learn(STEPS, callback=(held_out := rl.HeldOutRegret(ENV, episodes=2)))
print("(steps, held-out regret):", held_out.history)

with TemporaryDirectory() as folder:
    weights, statistics = Path(folder, "model.zip"), Path(folder, "statistics.pkl")
    model.save(weights)
    envs.save(statistics)
    # A model read from a file has lost its env, so say what it saw.
    policy = rl.as_policy(A2C.load(weights), wrappers, normalize=statistics)

print(nsenv.compare({"mine": policy, "ogd": "restarted-ogd", "center": "center"}, ENV, seeds=10))
