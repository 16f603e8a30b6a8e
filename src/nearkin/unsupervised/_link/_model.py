"""Fellegi and Sunter's model, with classes for rows that are related, fitted by EM.

With only matches and random pairs, any rows that are more alike than chance come out as matches:
a family, or a product in two colours. So each pair is also offered to classes of *relatives*, which
differ in a column that names the row, and of *namesakes*, which agree in little else. Within a
class, the columns are taken as independent.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from nearkin.base._messages import Option, quoted
from nearkin.base._validation import Array
from nearkin.columns import is_named_title
from nearkin.unsupervised._link import _levels as levels
from nearkin.unsupervised._link._comparison import BLANK, Comparison
from nearkin.unsupervised._link._entities import beside_best, with_rivals
from nearkin.unsupervised._link._levels import ALIKE, CLOSE, NEARLY_EQUAL, SAME
from nearkin.unsupervised._link._pairs import Pairs, Sides

_ROUNDS = 12
_RANDOM_PAIRS = 30_000
_NAMING_COLUMNS = 3
_SURE = 200  # Log odds that only a confirmed or rejected pair exceeds.

# What matches are expected to show at each level, until the table says otherwise.
_EXPECTED = {
    "cells": np.array([0, 0, 0, 0.5, 1, 1.5, 2.5, 4, 7, 7, 3.5, 73]) / 100,
    "numbers": np.array([0, 0, 0, 0, 0, 0, 0, 0, 5, 5, 90, 0]) / 100,
    "row": np.array([0, 0, 0, 1, 4, 10, 15, 20, 20, 20, 10, 0]) / 100,
}
_PRIOR_MATCHES, _PRIOR_RELATIVES = 10, 3  # As how many pairs the expectations count.
_RARELY = 0.05  # How much more often than random pairs a class may agree where it is to differ.


class Scores(NamedTuple):
    """The pairs that are not plainly different, and what was learned of them.

    ``weights`` has the log odds of each comparison's outcomes, and ``related`` is what each pair
    loses for being as like a pair of relatives. ``note`` says why, if only near or exact
    copies could be matches.
    """

    pairs: Pairs
    outcomes: Array
    weights: Array
    related: Array
    log_odds: Array
    probabilities: Array
    note: str = ""


@dataclass
class _Class:
    """Each pair's share in a class, and the comparisons in which the class is to differ."""

    shares: Array
    differs: list[int] = field(default_factory=list)
    m: list[Array] = field(default_factory=list)


def score(
    compared: list[Comparison],
    pairs: Pairs,
    verdicts: Array,
    sides: Sides,
    advance: Callable[[float], object],
) -> Scores:
    """Compare some pairs and score them. ``verdicts`` is 1 if confirmed, -1 if rejected, or 0."""
    both = Pairs(*map(np.append, pairs, sides.random_pairs(_RANDOM_PAIRS)))
    outcomes = np.empty((len(compared), len(both.first)), np.uint8)
    for line, each in zip(outcomes, compared, strict=True):
        line[:] = each.outcomes(both)
        advance(0.5 / len(compared))
    of_pairs, of_random = np.hsplit(outcomes, [len(verdicts)])
    mixture = _Mixture(compared, pairs, verdicts, sides, of_pairs, of_random)
    if not (mixture.is_named or mixture.identifying):
        return mixture.copies_alone(pairs)
    for step in range(_ROUNDS):
        scores = mixture.step(strict=False)
        if step == _ROUNDS // 2:
            mixture.take_back_misnamed()
        advance(0.5 / _ROUNDS)
    if not mixture.is_named:
        note = "No column holds names, so only near copies are linked."
    elif (column := mixture.objection()) is None:
        return scores
    else:
        name = compared[column].name
        note = (
            f"The rows that are most alike differ in {quoted(name)} as related things do, so only "
            f"near copies are linked. If duplicates may differ there, give {Option('drop', name)}."
        )
    mixture.start_again()
    for _ in range(_ROUNDS):
        scores = mixture.step(strict=True)
    return scores._replace(note=note)


class _Mixture:
    """The classes of the candidate pairs. All other pairs are taken to be random."""

    def __init__(
        self,
        compared: list[Comparison],
        pairs: Pairs,
        verdicts: Array,
        sides: Sides,
        outcomes: Array,
        of_random: Array,
    ) -> None:
        self.compared, self.sides = compared, sides
        self.cells = [c for c, each in enumerate(compared) if each.kind == "cells"]
        self.agreeing = CLOSE if len(self.cells) > 1 else ALIKE  # the least level that agrees
        self.filled = np.maximum((of_random != BLANK).mean(axis=1), 1e-4)
        self.tallies, self.random = (list(map(levels.tally, o)) for o in (outcomes, of_random))
        self.u = [self._chance(c, 0) for c in range(len(compared))]
        self.expected = [
            0.9 * _EXPECTED[each.kind] + 0.1 * u for each, u in zip(compared, self.u, strict=True)
        ]
        self._find_names()
        found, possible = np.zeros((2, len(verdicts)), np.float32)
        for c in self.cells:
            surprise = levels.surprise(self.u[c], sides.n)
            found += levels.by_outcome(surprise)[outcomes[c]]
            possible += np.float32(surprise[SAME]) * (outcomes[c] != BLANK)
        # Agreement that a row has with several others by chance is not worth fitting.
        is_kept = found >= 0.7 * min(np.log(sides.n), possible.max(initial=0))
        is_kept = (is_kept | (found >= possible)) & (outcomes != BLANK).any(axis=0) | (
            verdicts != 0
        )
        self.pairs, self.verdicts = pairs.take(is_kept), verdicts[is_kept]
        self.outcomes = np.ascontiguousarray(outcomes[:, is_kept])
        self.agreement = found[is_kept] / (possible[is_kept] + 1e-9)
        self.decisive: list[int] = []  # The names in which alone many rows differ.
        self.may_match = np.ones(len(self.verdicts), bool)
        self._start()

    def _chance(self, c: int, matches: Array | float) -> Array:
        """Return the levels of pairs that are no matches. Candidates show those that are rare."""
        sample, n_pairs = self.random[c], self.sides.n_pairs * self.filled[c] + 1
        common = np.maximum(sample - 2 * np.sqrt(sample), 0) / max(sample.sum(), 1)
        u = np.maximum(common * n_pairs, self.tallies[c] + 1) - matches
        return np.asarray(u / u.sum())

    def _find_names(self) -> None:
        """Find the columns that name a row, or else those that say most about it."""
        fields = {c: self.compared[c].field for c in self.cells}
        enough = max(3, min(3 * np.sqrt(self.sides.copies.sum()), self.sides.n / 2))
        self.identifying = [c for c, each in fields.items() if len(each.cells) >= enough]
        worded = [
            c
            for c, each in fields.items()
            if each.is_varied and each.n_words > 0.5 and self.filled[c] > 0.25
        ]
        names = [c for c in worded if is_named_title(fields[c].name)]
        if not names:  # Names tend to come first, and one of a single word may have a second part.
            names = [c for c in worded if c in self.identifying][:2]
            names = names[: 1 + all(fields[c].n_words < 1.5 for c in names)]
        self.is_named = bool(names)
        rarest = sorted(self.cells, key=lambda c: np.log(self.u[c][SAME]) * self.filled[c] ** 0.5)
        self.names = (names or rarest)[:_NAMING_COLUMNS]

    def _start(self) -> None:
        """Make a first guess at the classes, from the part of its cells in which a pair agrees."""
        agreement, differing = self.agreement, self.outcomes[self.names] < 10 * self.agreeing - 5
        is_misnamed, has_phrases = differing.any(axis=0), self.compared[-1].kind == "row"
        if self.sides.are_two:
            lead = agreement - 0.6
            if has_phrases:
                alike = self.outcomes[[-1, self.names[0]]]
                lead = (
                    np.where(alike == BLANK, alike[0], np.minimum(alike, 100)).mean(0) / 100 - 0.4
                )
            matches = with_rivals(self.pairs, np.exp(40.0 * lead, dtype=float))
            close, distant = agreement > 0.5, [np.full(len(matches), 0.5)]
        else:
            matches, close = 1.0 * ((agreement > 0.7) & ~is_misnamed), agreement > 0.7
            distant = [
                is_misnamed * ~close * (agreement > 0.5),
                is_misnamed * (agreement <= 0.5) / 2,
            ]
        self.matches, rest = _Class(matches), 1 - matches
        close = rest * close / np.maximum(differing.sum(axis=0), 1)
        self.others = [
            _Class(close * own, [c]) for c, own in zip(self.names, differing, strict=True)
        ]
        if len(self.cells) > 1 and not self.sides.are_two:
            sizes = zip(self.names, (each.shares.sum() for each in self.others), strict=True)
            self.decisive = [c for c, size in sizes if size > matches.sum()]
        self.others += [_Class(rest * shares, self.names) for shares in distant]
        unnamed = [c for c in self.identifying if c not in self.names]
        has_more = self.is_named and len(self.cells) > len(self.names)
        if has_more and not (self.sides.are_two and has_phrases):
            self.others.append(_Class(rest * ~is_misnamed, unnamed))

    def step(self, strict: bool) -> Scores:
        """Estimate each class from its pairs, and share out the pairs again."""
        classes = [self.matches, *self.others]
        for each in classes:
            each.m = []
        logs = np.repeat(self._log_priors()[:, None], len(self.verdicts), axis=1)
        weights = []
        for c, outcomes in enumerate(self.outcomes):
            outcomes = outcomes.astype(np.intp)
            counts = levels.tally(outcomes, self.matches.shares)
            self.u[c] = self._chance(c, counts)
            self.matches.m.append(self._of_matches(c, counts, strict))
            for each in self.others:
                each.m.append(self._of_others(c, levels.tally(outcomes, each.shares), each))
            tables = [levels.weights(e.m[c], self.u[c], e is self.matches) for e in classes]
            for line, table in zip(logs, tables, strict=True):
                line += table[outcomes]
            weights.append(tables[0])
        top = logs[1:].max(axis=0, initial=0)  # Random pairs are the class at 0.
        related = top + np.log(np.exp(-top) + np.exp(logs[1:] - top).sum(axis=0))
        log_odds, found = self._decide(np.where(self.may_match, logs[0] - related, -np.inf))
        self.matches.shares = found
        for each, line in zip(self.others, logs[1:], strict=True):
            each.shares = (1 - found) * np.exp(line - related)
        return Scores(self.pairs, self.outcomes, np.array(weights), related, log_odds, found)

    def _decide(self, log_odds: Array) -> tuple[Array, Array]:
        log_odds = np.clip(log_odds, -_SURE / 2, _SURE / 2, dtype=float)
        log_odds = np.where(self.verdicts == 0, log_odds, 2.0 * _SURE * self.verdicts)
        odds = np.exp(log_odds)
        if self.sides.are_two:
            found = (with_rivals if self.sides.one_to_one else beside_best)(self.pairs, odds)
        else:
            found = odds / (1 + odds)
        return log_odds, np.where(self.verdicts == 0, found, self.verdicts > 0)

    def _log_priors(self) -> Array:
        sides, n_matches = self.sides, self.matches.shares.sum()
        sizes = np.array([n_matches + 1, *(each.shares.sum() + 1e-9 for each in self.others)])
        priors = sizes / (sides.n_pairs + 1)
        if sides.one_to_one:  # A further match is among the rows that have no partner yet.
            free = np.maximum(np.array([sides.n_first, sides.n - sides.n_first]) - n_matches, 0)
            priors[0] = sizes[0] / np.prod(free + 1)
            # Where many rows have partners, rivals take the odds of most relatives already.
            priors[1:] *= max(0.4, 1 - 2 * n_matches / (n_matches + free.min()))
        return np.log(priors).astype(np.float32)

    def _unbounded(self, c: int, counts: Array) -> Array:
        m = counts + _PRIOR_MATCHES * self.expected[c]
        return np.asarray(m / m.sum())

    def _of_matches(self, c: int, counts: Array, strict: bool) -> Array:
        m, each = self._unbounded(c, counts), self.compared[c]
        if each.kind == "numbers" and any(each.field is self.compared[j].field for j in self.names):
            return levels.bounded(m, CLOSE, least=0.9)  # Another model, size or year is no slip.
        if strict and each.kind == "cells":
            return levels.bounded(m, NEARLY_EQUAL if self.is_named else SAME, least=0.8)
        return levels.bounded(m, CLOSE, 0.98) if c in self.decisive else m

    def _of_others(self, c: int, counts: Array, own: _Class) -> Array:
        m = counts + _PRIOR_RELATIVES * (0.1 * self.expected[c] + 0.9 * self.u[c])
        m /= m.sum()
        if c not in own.differs:
            return m
        return levels.bounded(m, self.agreeing, most=_RARELY + self.u[c][self.agreeing :].sum())

    def take_back_misnamed(self) -> None:
        """Count as matches a smaller class that differs in one of several names, and nothing else.

        Relatives would differ in something more, such as their dates of birth.
        """
        matches, alike = self.matches, levels.reaching(ALIKE + 1)
        for name, own in zip(self.names, self.others, strict=False):
            size, ratios = own.shares.sum(), []
            for c in self.cells:
                usual, found = ((each.m[c] - self.u[c]) @ alike for each in (matches, own))
                is_filled = own.shares[self.outcomes[c] != BLANK].sum() > size / 5
                if c not in own.differs and usual > 0.25 and is_filled:
                    ratios.append(found / usual)
            is_fewer = size < matches.shares.sum() / (1 if len(self.names) > 1 else 2)
            if is_fewer and min(ratios, default=0) > 0.5:
                matches.shares, own.shares = matches.shares + own.shares, 0 * own.shares
                self.decisive = [c for c in self.decisive if c != name]

    def objection(self) -> int | None:
        """Return the column that shows the matches to be one more kind of relative, if any does."""
        if len(self.cells) == 1:
            return None
        u, shares = self.u, self.matches.shares
        m = [self._unbounded(c, levels.tally(self.outcomes[c], shares)) for c in self.cells]
        agreement, stakes = np.zeros((2, len(self.cells)))
        for c in self.cells:
            surprise = levels.surprise(u[c], self.sides.n)
            agreement[c] = levels.beyond_chance(m[c], u[c], surprise)
            filled = (shares[self.outcomes[c] != BLANK].sum() + 1e-9) / (shares.sum() + 1e-9)
            stakes[c] = filled * (surprise[SAME] - u[c] @ surprise)
        # These columns repeat their values, so that duplicates would agree in them.
        n_differing = sum(
            agreement[c] < 0.3 and stakes[c] > 0.2 and u[c][SAME] > 0.01 for c in self.cells
        )
        level = CLOSE if self.sides.are_two else SAME if n_differing > 1 else NEARLY_EQUAL
        in_name, name = min(
            (levels.beyond_chance(m[c], u[c], levels.reaching(level)), c) for c in self.names
        )
        if self.sides.are_two and any(self.compared[c].field.has_phrases for c in self.names):
            # Two sources seldom word a title alike, so it takes more to object.
            are_few = shares.sum() < min(self.sides.n_first, self.sides.n - self.sides.n_first) / 3
            return name if in_name < 0.5 and n_differing > 1 and are_few else None
        if in_name < (0.3 if n_differing else 0.2):
            return name
        is_borne_out = any(
            agreement[c] > 0.6 and stakes[c] > 1 and self.compared[c].field.amounts is None
            for c in self.identifying
            if c not in self.names
        )
        agrees = agreement @ stakes >= 0.6 * stakes.sum() and agreement[stakes.argmax()] >= 0.3
        return None if is_borne_out or agrees else int(np.argmax(stakes * (1 - agreement)))

    def start_again(self) -> None:
        """Make relatives of the matches, but for those that are nearly copies."""
        is_copy = (self.agreement > 0.85) & (self.outcomes[self.names] >= 90).all(axis=0)
        self.may_match = is_copy
        self.others.append(replace(self.matches, shares=self.matches.shares * ~is_copy))
        self.matches = _Class(is_copy * (self.matches.shares if self.sides.are_two else 1.0))
        for each in self.others:
            each.shares = each.shares * (1 - self.matches.shares)

    def copies_alone(self, candidates: Pairs) -> Scores:
        """Score rows that nothing identifies. A copy is chance if many differ in just one cell."""
        scores, copies = self.step(strict=True), self.sides.copies
        first, second = (copies[rows] for rows in candidates)
        counts = np.where(np.equal(*candidates), first * (first - 1) / 2, first * second)
        n_same, n_near = (counts[self._differences(candidates) == n].sum() for n in (0, 1))
        odds = np.where(self._differences(self.pairs) == 0, (n_same + 1) / (n_near + 0.01), 1e-9)
        log_odds, found = self._decide(np.log(odds))
        note = (
            "No column has enough values to identify a row, so only exact copies are linked, and "
            "only if chance doesn't explain them."
        )
        return scores._replace(log_odds=log_odds, probabilities=found, note=note)

    def _differences(self, pairs: Pairs) -> Array:
        codes = (self.compared[c].field.codes for c in self.cells)
        return np.asarray(sum(each[pairs.first] != each[pairs.second] for each in codes))
