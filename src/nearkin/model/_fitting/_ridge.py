"""Ridge regression, with its columns and its penalty chosen by leave-one-out error."""

from typing import NamedTuple

import numpy as np

from nearkin.base._validation import Array

_PENALTIES = (0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000)


class Fit(NamedTuple):
    """Some columns and a penalty, with each row's leave-one-out prediction and their error."""

    columns: Array
    penalty: float
    left_out: Array
    error: float


class Ridge:
    """A design matrix, ready for any centred target on each of some sets of its columns."""

    def __init__(self, design: Array, choices: list[Array]) -> None:
        self._design = design - design.mean(axis=0)
        self._gram = self._design.T @ self._design
        self._bases = []
        for columns in choices:
            sizes, basis = np.linalg.eigh(self._gram[np.ix_(columns, columns)])
            turned = self._design[:, columns].astype(np.float32) @ basis.astype(np.float32)
            self._bases.append((columns, np.maximum(sizes, 0), turned))

    def choose(self, y: Array) -> Fit:
        """Return the columns and the penalty with the least leave-one-out error."""
        centred, fits = y - y.mean(), []
        for columns, sizes, turned in self._bases:
            inverses = (1 / (sizes[:, None] + _PENALTIES)).astype(np.float32)
            fitted = turned @ ((centred.astype(np.float32) @ turned)[:, None] * inverses)
            leverages = np.minimum(np.square(turned) @ inverses + 1 / len(y), 0.999)
            residuals = (centred[:, None] - fitted) / (1 - leverages)
            for penalty, each in zip(_PENALTIES, residuals.T, strict=True):
                fits.append(Fit(columns, penalty, y - each, float(np.mean(each**2))))
        return min(fits, key=lambda fit: fit.error)

    def slopes(self, fit: Fit, y: Array, kept: Array) -> Array:
        """Return a slope for every column, from the rows where ``kept`` is true."""
        slopes = np.zeros(self._design.shape[1])
        if kept.any():
            out = self._design[~kept][:, fit.columns]
            total = out.sum(axis=0)  # The kept rows' sum is minus this, as all are centred.
            gram = self._gram[np.ix_(fit.columns, fit.columns)] - out.T @ out
            gram += fit.penalty * np.eye(len(gram)) - np.outer(total, total) / kept.sum()
            products = (kept * (y - y[kept].mean())) @ self._design
            slopes[fit.columns] = np.linalg.solve(gram, products[fit.columns])
        return slopes
