"""Fellegi and Sunter's model, with classes for rows that are only related, fitted by EM.

With just matches and random pairs, any rows that are more alike than chance come out as matches:
a family, or a product in two sizes. So each pair is also offered to classes of relatives, which
differ in a name or in its numbers, and of namesakes, which agree in little else. Within a class,
the comparisons are taken as independent. All pairs but the candidates are taken to be random.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nearkin.base._validation import Array
from nearkin.unsupervised._link import _levels as levels
from nearkin.unsupervised._link._comparison import BLANK, EQUAL
from nearkin.unsupervised._link._entities import beside_best, with_rivals
from nearkin.unsupervised._link._evidence import Evidence
from nearkin.unsupervised._link._levels import ALIKE, CLOSE, NEARLY_EQUAL, SAME
from nearkin.unsupervised._link._pairs import Pairs

# What matches are expected to show at each level, until the table says otherwise.
_EXPECTED = {
    "cells": np.array([0, 0, 0, 0.5, 1, 1.5, 2.5, 4, 7, 7, 3.5, 73]) / 100,
    "numbers": np.array([0, 0, 0, 0, 0, 0, 0, 0, 5, 5, 90, 0]) / 100,
    "row": np.array([0, 0, 0, 1, 4, 10, 15, 20, 20, 20, 10, 0]) / 100,
}
_PRIOR_MATCHES, _PRIOR_RELATIVES = 10, 3  # As how many pairs the expectations count.
_RARELY = 0.05  # How much more often than random pairs a class may agree where it is to differ.
_SURE = 150  # Only the log odds of a confirmed or rejected pair are greater in size.


class Scores(NamedTuple):
    """Some pairs, and what was learned of them.

    ``weights`` has the log odds of each comparison's outcomes, and ``related`` is what each pair
    loses because relatives agree as much. ``note`` says why, if only copies could be matches.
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
    m: dict[int, Array] = field(default_factory=dict)


class Mixture:
    """The ``matches`` and the other classes. ``u`` has each comparison's levels by chance."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.u = [evidence.chance(c) for c in range(len(evidence.compared))]
        self._expected = [
            0.9 * _EXPECTED[each.kind] + 0.1 * u
            for each, u in zip(evidence.compared, self.u, strict=True)
        ]
        self._near_copies: Array | None = None
        self._guess()

    def _guess(self) -> None:
        """Start the classes from the share of its cells in which each pair agrees."""
        evidence, agreement = self.evidence, self.evidence.agreement
        has_columns, are_two = len(evidence.cells) > 1, evidence.sides.are_two
        self._agreeing = CLOSE if has_columns else ALIKE  # the least level that agrees
        differing = evidence.outcomes[evidence.names] < 10 * self._agreeing - 5
        is_misnamed, has_phrases = differing.any(axis=0), evidence.compared[-1].kind == "row"
        if are_two:
            lead = np.maximum(agreement, 0.7 * ((evidence.surprise > 3) & ~is_misnamed)) - 0.6
            if has_phrases:
                row, name = evidence.outcomes[[-1, evidence.names[0]]] * 1.0
                lead = (row + np.where(name == BLANK, row, np.minimum(name, EQUAL))) / 200 - 0.4
            matches = with_rivals(evidence.pairs, np.exp(40.0 * lead, dtype=float))
            tiers = [(agreement > 0.5) | (evidence.surprise > 2)]
            distant = np.full(len(matches), 0.5)
        else:
            # Columns in which all rows differ lower the share, so the surprise itself counts too.
            is_close = (agreement > 0.7) | (evidence.surprise > 3)
            is_distant = (agreement <= 0.5) & (evidence.surprise <= 2)
            tiers = [is_close, ~(is_close | is_distant)]
            matches, distant = 1.0 * (is_close & ~is_misnamed), (is_misnamed & is_distant) / 2
        rest = 1 - matches
        misnamed = differing * rest / np.maximum(differing.sum(axis=0), 1)
        self._misnamed = [
            _Class(shares * tier, [c])
            for tier in tiers
            for c, shares in zip(evidence.names, misnamed, strict=True)
        ]
        self._others = [*self._misnamed, _Class(rest * distant, evidence.names)]
        # If most close pairs differ in a name, they are relatives, and matches must agree in it.
        decisive = np.compress((misnamed * tiers[0]).sum(axis=1) > matches.sum(), evidence.names)
        self._decisive = {*decisive.tolist()} if has_columns and not are_two else set()
        for c in () if are_two else evidence.serials:
            self._others.append(_Class(matches * (evidence.outcomes[c] < 75), [c]))
            matches = matches - self._others[-1].shares
        has_more = evidence.is_named and len(evidence.cells) > len(evidence.names)
        if has_more and not (are_two and has_phrases):
            unnamed = [c for c in evidence.identifying if c not in evidence.names]
            self._others.append(_Class(rest * ~is_misnamed, unnamed))
        self.matches = _Class(matches)

    def step(self) -> Scores:
        """Estimate each class from its pairs, and share out the pairs again."""
        evidence, classes = self.evidence, [self.matches, *self._others]
        logs = np.repeat(self._log_priors()[:, None], len(evidence.verdicts), axis=1)
        weights = []
        for c, outcomes in enumerate(evidence.outcomes):
            outcomes = outcomes.astype(np.intp)
            counts = levels.tally(outcomes, self.matches.shares)
            self.u[c] = evidence.chance(c, counts)
            self.matches.m[c] = self._bounded(c, self.estimate(c, counts))
            for each in self._others:
                each.m[c] = self._of_others(c, levels.tally(outcomes, each.shares), each.differs)
            tables = [levels.weights(e.m[c], self.u[c], e is self.matches) for e in classes]
            for line, table in zip(logs, tables, strict=True):
                line += table[outcomes]
            weights.append(tables[0])
        top = logs[1:].max(axis=0, initial=0)  # Random pairs are the class at 0.
        related = top + np.log(np.exp(-top) + np.exp(logs[1:] - top).sum(axis=0))
        if self._near_copies is not None:
            logs[0, ~self._near_copies] = -np.inf
        log_odds, found = self.decide(logs[0] - related)
        self.matches.shares = found
        for each, line in zip(self._others, logs[1:], strict=True):
            each.shares = (1 - found) * np.exp(line - related)
        return Scores(
            evidence.pairs, evidence.outcomes, np.array(weights), related, log_odds, found
        )

    def decide(self, log_odds: Array) -> tuple[Array, Array]:
        """Return the log odds with the user's verdicts, and the probabilities among rivals."""
        sides, verdicts = self.evidence.sides, self.evidence.verdicts
        log_odds = np.clip(log_odds, -_SURE, _SURE, dtype=float)
        log_odds = np.where(verdicts == 0, log_odds, 3.0 * _SURE * verdicts)
        odds = np.exp(log_odds)
        if sides.are_two:
            found = (with_rivals if sides.one_to_one else beside_best)(self.evidence.pairs, odds)
        else:
            found = odds / (1 + odds)
        return log_odds, np.where(verdicts == 0, found, verdicts > 0)

    def _log_priors(self) -> Array:
        sides, n_matches = self.evidence.sides, self.matches.shares.sum()
        sizes = np.array([n_matches + 1, *(each.shares.sum() + 1e-9 for each in self._others)])
        priors = sizes / (sides.n_pairs + 1)
        if sides.one_to_one:  # A further match is among the rows that have no partner yet.
            free = np.maximum(np.array([sides.n_first, sides.n - sides.n_first]) - n_matches, 0)
            priors[0] = sizes[0] / np.prod(free + 1)
            # Where many rows have partners, rivals take the odds of most relatives already.
            priors[1:] *= max(0.4, 1 - 2 * n_matches / (n_matches + free.min()))
        return np.asarray(np.log(priors), np.float32)

    def estimate(self, c: int, counts: Array) -> Array:
        """Return m: the levels of matches, from their tally."""
        m = counts + _PRIOR_MATCHES * self._expected[c]
        return np.asarray(m / m.sum())

    def _bounded(self, c: int, m: Array) -> Array:
        evidence = self.evidence
        if c in evidence.serials:  # Another model, size or year is seldom a slip.
            return levels.bounded(m, CLOSE, least=0.9)
        if self._near_copies is not None and c in evidence.cells:
            return levels.bounded(m, NEARLY_EQUAL if evidence.is_named else SAME, least=0.8)
        return levels.bounded(m, CLOSE, least=0.98) if c in self._decisive else m

    def _of_others(self, c: int, counts: Array, differs: list[int]) -> Array:
        m = counts + _PRIOR_RELATIVES * (0.1 * self._expected[c] + 0.9 * self.u[c])
        most = _RARELY + self.u[c][self._agreeing :].sum() if c in differs else np.inf
        return levels.bounded(m / m.sum(), self._agreeing, most=most)

    def take_back_misnamed(self) -> None:
        """Count as matches a smaller class that differs from them in a name and in nothing else.

        Relatives would differ in something more, such as their dates of birth.
        """
        evidence, matches, alike = self.evidence, self.matches, levels.reaching(ALIKE + 1)
        refused = set()  # A name in which close relatives abound has distant ones too.
        for own in self._misnamed:
            (name,) = own.differs
            size, ratios = own.shares.sum(), []
            for c in evidence.cells:
                usual, found = ((each.m[c] - self.u[c]) @ alike for each in (matches, own))
                is_filled = own.shares[evidence.outcomes[c] != BLANK].sum() > size / 5
                if c != name and usual > 0.25 and is_filled:
                    ratios.append(found / usual)
            if size >= matches.shares.sum() / (1 if len(evidence.names) > 1 else 2):
                refused.add(name)
            if name not in refused and min(ratios, default=0) > 0.25:
                matches.shares, own.shares = matches.shares + own.shares, 0 * own.shares
                self._decisive.discard(name)

    def keep_near_copies(self) -> None:
        """Make relatives of the matches, and from now on let only near copies match."""
        evidence, shares = self.evidence, self.matches.shares
        names = evidence.outcomes[evidence.names]
        is_near = (evidence.agreement > 0.85) & (names >= 10 * NEARLY_EQUAL).all(axis=0)
        self._near_copies = is_near
        self._others.append(_Class(shares * ~is_near))
        self.matches = _Class(is_near * (shares if evidence.sides.are_two else 1.0))
        for each in self._others:
            each.shares = each.shares * (1 - self.matches.shares)
