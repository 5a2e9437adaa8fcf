"""Draw what the SVR agent believes after 1,000 noisy values, beside the true minimizer."""

import gymnasium as gym

import nsenv

env = gym.make("nsenv/Quadratic-v0", feedback="value", noise=0.1)
agent = nsenv.make_agent("svr", kernel="rbf")
env.reset(seed=0)
agent.reset(env.unwrapped.facts, seed=0)
truncated = False
while not truncated:
    observation, _, _, truncated, _ = env.step(agent.act())
    agent.observe(observation)

surrogate = agent.surrogate
print(f"window {surrogate.window:.0f} rounds, C {surrogate.C:.3g}, epsilon {surrogate.epsilon:.3g}")
ax = surrogate.plot()
ax.plot(*env.unwrapped.sequence.minimizers[-1], "r*", markersize=12)
ax.set_title("Surrogate, recent probes (dots) and true minimizer (star)")
ax.figure.savefig("svr-surrogate.png", dpi=90, bbox_inches="tight")
