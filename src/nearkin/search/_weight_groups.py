"""Splitting rows by weight for the core's sums, which are in fixed point.

A sum's unit is 2^-94 of the heaviest weight, so much lighter rows need a sum of their own.
"""

import math
from collections.abc import Iterator

import numpy as np

from nearkin.search._input import Doubles, Mask


def weight_groups(weights: Doubles | None, bits: int) -> Iterator[tuple[Mask, Doubles | None, int]]:
    """Yield rows that weigh within 2^bits of each other, heaviest first.

    Each group comes as its mask, its weights over a power of two, and that power.
    """
    if weights is None:
        yield None, None, 0
        return
    left = weights != 0
    while left.any():
        exponent = math.frexp(np.abs(weights).max(where=left, initial=0))[1]
        scaled = np.ldexp(weights * left, -exponent)
        group = np.abs(scaled) >= 2.0**-bits
        yield None if group.all() else group, scaled * group, exponent
        left = left & ~group
