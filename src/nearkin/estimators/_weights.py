"""From the distances of a query's neighbours to the weights of their votes."""

import math
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np

from nearkin.base._constraints import Constraint
from nearkin.base._validation import Array, check_choice, is_choice

# Each takes distances as shares of the reach, from 0 to 1.
KERNELS: dict[Any, Callable[[Array], Array]] = {
    "triangular": lambda share: 1 - share,
    "epanechnikov": lambda share: 1 - share * share,
    "gaussian": lambda share: np.exp(-0.5 * (share * share)),
}
_NAMES = ("uniform", "distance", *KERNELS)
_NAMED = Constraint(f"one of {', '.join(_NAMES)}", lambda name: is_choice(name, _NAMES))

Weights = Annotated[str, _NAMED] | Callable[[Array], Any] | None


def is_kernel(weights: Weights) -> bool:
    """Say whether these weights need the distance to neighbour k + 1."""
    return isinstance(weights, str) and weights in KERNELS


def neighbor_weights(distances: Array, weights: Weights, k: int) -> Array | None:
    """Return the (queries, k) weights of the first k neighbours, or None if they are all equal.

    Each row of ``distances`` is ascending. Column k, if there is one, is the kernels' reach. An
    infinite distance means that there was nothing to compare, and has weight 0; so a query with
    no finite distance has no weight at all.
    """
    near = distances[:, :k]
    result: Array | None
    if weights == "uniform" or weights is None:
        result = None
    elif weights == "distance":
        # Dividing the least distance, and not 1, can't overflow, and leaves the whole vote to
        # neighbours at distance 0 where there are any.
        least = near[:, :1]
        result = np.divide(least, near, out=np.ones(near.shape), where=near != least)
    elif callable(weights):
        result = _call(weights, near)
    else:
        check_choice("weights", weights, _NAMES)
        result = _kernel(KERNELS[weights], near, distances[:, k : k + 1])
    farthest = near.item(-1) if len(near) == 1 else near[:, -1].max(initial=0)
    if farthest < math.inf:
        return result
    return np.ascontiguousarray(np.where(near < math.inf, 1.0 if result is None else result, 0.0))


def _kernel(kernel: Callable[[Array], Array], near: Array, reach: Array) -> Array | None:
    if not reach.size:
        return None
    # A share of 0 has weight 1 in every kernel, so rows without a usable reach are uniform.
    usable = (reach > near[:, :1]) & (reach < math.inf)
    where = bool(usable.all()) or usable  # Dividing is far quicker without a mask.
    return kernel(np.divide(near, reach, out=np.zeros(near.shape), where=where))


def _call(function: Callable[[Array], Any], near: Array) -> Array | None:
    returned = function(near.copy())
    if returned is None:  # As in scikit-learn, this means equal weights.
        return None
    weights = np.array(returned, dtype=np.float64, order="C")
    if weights.shape != near.shape:
        raise ValueError(
            f"The weights function returned shape {weights.shape} for distances of shape "
            f"{near.shape}. It must return one weight for each distance."
        )
    compared = near < math.inf
    weights[~compared] = 0
    wrong = ~(weights >= 0)
    if wrong.any():
        raise ValueError(
            f"The weights function returned {weights[wrong][0]} for the distance {near[wrong][0]}. "
            "Weights must be numbers that are not negative."
        )
    silent = compared[:, 0] & ~weights.any(axis=1)
    if silent.any():
        raise ValueError(
            "The weights function gives zero weights to all neighbors of a query: those at "
            f"distances {near[silent.argmax()]}. At least one weight must be positive."
        )
    # As with "distance", the 1 / 0 of a neighbour at the query itself takes the whole vote.
    infinite = np.isinf(weights)
    return np.where(infinite.any(axis=1, keepdims=True), infinite, weights)
