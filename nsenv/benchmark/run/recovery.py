"""How long an agent takes to find the minimizer again after a jump."""

from __future__ import annotations

import numpy as np

from nsenv.benchmark.run.episode import Episode
from nsenv.options import Array

# A jump is a change of the loss this many times the mean, which a Gaussian walk never makes.
JUMP_FACTOR = 10
RECOVERED_SHARE = 0.1


def recovery_rounds(episode: Episode, changes: Array) -> float | None:
    """Count the rounds until the excess loss is a tenth of what a jump made it. None if no jump.

    The excess is averaged over the episode's jumps, and followed for the median time between them.
    `changes` holds the distance from each loss to the next.
    """
    threshold = JUMP_FACTOR * changes.sum() / max(len(changes), 1)
    if changes.max(initial=0) <= threshold:
        return None
    jumps, minima = np.flatnonzero(changes > threshold) + 1, episode.sequence.minima
    excess = episode.losses.reshape(len(minima), -1).sum(axis=1) - minima
    lengths = np.diff(jumps, append=len(excess))
    since = np.arange(jumps[0], len(excess)) - np.repeat(jumps, lengths)
    limit = int(np.median(lengths))
    profile = (np.bincount(since, excess[jumps[0] :]) / np.bincount(since))[:limit]
    recovered = profile <= RECOVERED_SHARE * profile[0]
    return float(recovered.argmax() if recovered.any() else limit)
