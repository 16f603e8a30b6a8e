"""What candidate pairs and random pairs show in each comparison, and which columns name a row."""

from collections.abc import Callable

import numpy as np

from nearkin.base._validation import Array
from nearkin.columns import is_named_title
from nearkin.unsupervised._link import _levels as levels
from nearkin.unsupervised._link._comparison import BLANK, Comparison
from nearkin.unsupervised._link._levels import SAME
from nearkin.unsupervised._link._pairs import Pairs, Sides

_RANDOM_PAIRS = 30_000
_MOST_NAMES = 3


class Evidence:
    """The candidates that are not plainly different. Comparisons go by their place in ``compared``.

    Attributes
    ----------
    pairs, verdicts, outcomes
        A verdict is 1 for a confirmed pair, -1 for a rejected one, and otherwise 0.
    surprise, agreement : ndarray
        How unlikely each pair's likeness is by chance: as a multiple of what singles out one row,
        and as a share of what equal cells would give.
    cells, identifying, names, serials : list of int
        The comparisons of cells; of columns with enough values to identify a row; of columns that
        name a row if ``is_named``, or else say most about it; and of the numbers in those.
    """

    def __init__(
        self,
        compared: list[Comparison],
        pairs: Pairs,
        verdicts: Array,
        sides: Sides,
        advance: Callable[[float], object],
    ) -> None:
        self.compared, self.sides = compared, sides
        self.cells = [c for c, each in enumerate(compared) if each.kind == "cells"]
        both = Pairs(*map(np.append, pairs, sides.random_pairs(_RANDOM_PAIRS)))
        outcomes = np.empty((len(compared), len(both.first)), np.uint8)
        for line, each in zip(outcomes, compared, strict=True):
            line[:] = each.outcomes(both)
            advance(0.5 / len(compared))
        outcomes, of_random = np.hsplit(outcomes, [len(verdicts)])
        self._filled = np.maximum((of_random != BLANK).mean(axis=1), 1e-4)
        self._tallies, self._random = (list(map(levels.tally, o)) for o in (outcomes, of_random))
        self._find_names()

        found, possible = np.zeros((2, len(verdicts)), np.float32)
        for c in self.cells:
            surprise = levels.surprise(self.chance(c), sides.n)
            found += levels.by_outcome(surprise)[outcomes[c]]
            possible += np.float32(surprise[SAME]) * (outcomes[c] != BLANK)
        # Agreement that a row has with several others by chance is not worth fitting.
        least = np.minimum(0.7 * min(np.log(sides.n), possible.max(initial=0)), possible)
        is_kept = ((found >= least) & (outcomes != BLANK).any(axis=0)) | (verdicts != 0)
        self.pairs, self.verdicts = pairs.take(is_kept), verdicts[is_kept]
        self.outcomes = np.ascontiguousarray(outcomes[:, is_kept])
        self.agreement = found[is_kept] / (possible[is_kept] + 1e-9)
        self.surprise = found[is_kept] / np.log(sides.n + 1)

    def chance(self, c: int, matches: Array | float = 0) -> Array:
        """Return u: the levels of all pairs, less those that are tallied as matches.

        The random pairs show the common levels, and the candidates show those that are rare.
        """
        sample, n_pairs = self._random[c], self.sides.n_pairs * self._filled[c] + 1
        common = np.maximum(sample - 2 * np.sqrt(sample), 0) / max(sample.sum(), 1)
        u = np.maximum(common * n_pairs, self._tallies[c] + 1) - matches
        return np.asarray(u / u.sum())

    def _find_names(self) -> None:
        fields = [self.compared[c].field for c in self.cells]
        enough = max(3, min(3 * np.sqrt(self.sides.copies.sum()), self.sides.n / 2))
        self.identifying = [c for c in self.cells if len(fields[c].cells) >= enough]
        worded = [
            c
            for c, each in enumerate(fields)
            if each.is_varied and each.n_words > 0.5 and self._filled[c] > 0.25
        ]
        names = [c for c in worded if is_named_title(fields[c].name)]
        if not names:  # Names tend to come first, and one of a single word may have a second part.
            names = [c for c in worded if c in self.identifying][:2]
            names = names[: 1 + all(fields[c].n_words < 1.5 for c in names)]
        self.is_named = bool(names)
        rarest = sorted(
            self.cells, key=lambda c: np.log(self.chance(c)[SAME]) * self._filled[c] ** 0.5
        )
        self.names = (names or rarest)[:_MOST_NAMES]
        self.serials = [
            c
            for c, each in enumerate(self.compared)
            if each.kind == "numbers" and any(each.field is fields[j] for j in self.names)
        ]
