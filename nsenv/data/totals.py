"""Totals that no date gives away, known by their values."""

from __future__ import annotations

import numpy as np

from nsenv.options import Array, UsageError


def refuse_a_total_row(values: Array) -> None:
    """With no dates to tell it by, a row of totals would replay as a round."""
    above = values[:-1]
    is_total = np.isclose(values[-1], np.nansum(above, axis=0), rtol=1e-6, atol=0)
    is_total &= (above != values[-1]).all(axis=0)  # signs, say, sum to one of themselves by chance
    if ((above[:, is_total & (values[-1] > 0)] > 0).sum(axis=0) > 4).any():
        raise UsageError(
            f"the last row is the sum of those above it; leave it out with rows=(0, {len(above)}), "
            f"or keep it with rows=(0, {len(values)})"
        )


def refuse_a_total_item(items: list[str], values: Array) -> None:
    """An item that is always the sum of the others would count their demand twice."""
    is_sum = np.isclose(2 * values, values.sum(axis=1, keepdims=True), rtol=1e-6).all(axis=0)
    if is_sum.sum() == 1 and np.count_nonzero(values.any(axis=1)) > 4:
        raise UsageError(
            f"the item {items[is_sum.argmax()]!r} is the sum of the others; list the items to "
            "replay in columns=, after the column of values"
        )
