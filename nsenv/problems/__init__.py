"""The mathematics: domains, losses, drifts, noise, sequences and their variation."""

from nsenv.problems.collector import without_collections

with without_collections():
    import numba  # noqa: F401
