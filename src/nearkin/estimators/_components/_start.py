"""The maps from which the optimiser can start. Each has a row per component."""

import numpy as np

from nearkin.base._validation import Array
from nearkin.estimators._labels import Labels

_LEAST_SPREAD = 1e-4  # A direction with a smaller relative spread than this has none.


def principal_axes(rows: Array, count: int) -> Array:
    """Return the directions of most variance, each with its largest entry positive."""
    axes = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False).Vh[:count]
    return np.asarray(axes * np.sign(np.take_along_axis(axes, np.abs(axes).argmax(1)[:, None], 1)))


def discriminant_axes(rows: Array, labels: Labels, count: int) -> Array:
    """Return Fisher's discriminants, scaled so that the variance within the classes is 1.

    Where the rows have fewer than ``count`` of them, principal axes make up the number.
    """
    shifted = rows - rows[0]  # A constant column becomes exactly 0.
    means = np.zeros((len(labels.classes), rows.shape[1]))
    np.add.at(means, labels.codes, shifted)
    means /= labels.sizes[:, None]
    within = shifted - means[labels.codes]
    units = within.std(axis=0)
    units[units == 0] = 1
    _, spreads, axes = np.linalg.svd(within / units / np.sqrt(len(rows)), full_matrices=False)
    kept = spreads > _LEAST_SPREAD
    whitening = axes[kept] / spreads[kept, None] / units

    between = np.sqrt(labels.sizes)[:, None] * (means - shifted.mean(axis=0))
    _, spreads, axes = np.linalg.svd(between @ whitening.T, full_matrices=False)
    found: Array = axes[spreads > _LEAST_SPREAD * spreads.max(initial=0)][:count] @ whitening
    if len(found) == count:
        return found
    return np.vstack([found, principal_axes(rows, count - len(found))])
