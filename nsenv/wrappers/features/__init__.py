"""What the learner wrappers compute, for a batch of envs. A single env is a batch of one."""
