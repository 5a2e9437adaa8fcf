"""How many independent blocks of time a replayed table holds.

An episode is cut into `SLICES` slices. The more of their variation is slow, the fewer and longer
the blocks. The constants are checked by benchmarks/interval_coverage.py.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.fft import dct

from nsenv.benchmark.records import Record, stretch_ends
from nsenv.options import Array

SLICES = 80
_SLOW_COSINES = 10  # the swings that last as long as two of ten blocks, or longer
_NEXT_COSINES, _FADE = slice(_SLOW_COSINES + 1, 90), 0.125
# The limits for ten blocks and for five. Independent slices pass 3.5 about 99 times in 100.
_MAX_SLOW_POWER = {10: 2.0, 5: 3.5}
_CHI_SQUARE_MEDIAN = 0.455
# Blocks that pass may still be correlated. Under AR(1), this factor allows for about 0.25.
WIDENING = 1.3


def slice_means(series: Array) -> Array:
    """Return the mean of each slice of a series, or nothing if it is too short to cut."""
    if len(series) < SLICES:
        return np.empty(0)
    starts = np.arange(SLICES) * len(series) // SLICES
    return np.asarray(np.add.reduceat(series, starts) / np.diff(starts, append=len(series)))


def sliced_regret(record: Record) -> Array:
    """Return for each slice what the episode's regret would be if all of it went that way."""
    lengths = np.diff(stretch_ends(record.rounds), prepend=0)
    totals = slice_means(record.increments) / slice_means(lengths) * record.rounds
    return np.asarray(totals + record.regret - totals.mean())  # lengths may differ by a round


def block_means(slices: Array, count: int) -> Array:
    """Average the last axis into `count` blocks."""
    return np.asarray(slices.reshape(*slices.shape[:-1], count, -1).mean(axis=-1))


def independent_blocks(data: Array | None, regrets: Iterable[Array]) -> int:
    """Return how many blocks are independent in the data and the sliced regrets: 10, 5 or 0.

    The data is not sliced: slices of unequal length would smear a season over all the cosines.
    """
    # By rank, since the spike of an agent's first rounds would drown everything else.
    ranks = [pd.Series(_rounded(series)).rank().to_numpy() for series in regrets]
    largest = max(map(_slow_power, ranks if data is None else [_rounded(data), *ranks]))
    return next((count for count, limit in _MAX_SLOW_POWER.items() if largest <= limit), 0)


def _rounded(series: Array) -> Array:
    """Scale a series to at most 1, and drop what is only rounding error."""
    return np.asarray(np.round(series / (np.abs(series).max() or 1), 12))


def _slow_power(series: Array) -> float:
    """Return the power of the slowest cosines over that of the next ones: about 1 if independent.

    A short season must not hide a slow swing. So the next ones count by their median, and for them
    the series fades in and out (Tukey's taper), which keeps a season to a few cosines.
    """
    series = series - np.median(series)
    middles = (np.arange(len(series)) + 0.5) / len(series)
    taper = np.sin(np.pi / 2 * np.minimum(np.minimum(middles, 1 - middles) / _FADE, 1)) ** 2
    slow = dct(series)[1 : _SLOW_COSINES + 1] ** 2
    fast = dct((series - np.average(series, weights=taper)) * taper)[_NEXT_COSINES] ** 2
    return float(slow.mean() / max(np.median(fast) / _CHI_SQUARE_MEDIAN / (taper**2).mean(), 1e-30))
