"""Running agents on envs, and what becomes of the results."""
