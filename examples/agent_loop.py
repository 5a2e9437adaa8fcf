"""Step an env by hand, with a variation budget and dynamic regret."""

import gymnasium as gym

import nsenv  # noqa: F401  (registers the ids)
from nsenv.wrappers import DynamicRegret, VariationBudget
from nsenv_agents import RestartedOGD

env = DynamicRegret(VariationBudget(gym.make("nsenv/Quadratic-v0"), budget=1e-3, p=2, q=1))
env.reset(seed=0)
agent = RestartedOGD()
agent.reset(env.unwrapped.facts, seed=0)

truncated = False
while not truncated:
    observation, reward, terminated, truncated, info = env.step(agent.act())
    agent.observe(observation)
print(f"dynamic regret: {info['cumulative_regret']:.2f}")
