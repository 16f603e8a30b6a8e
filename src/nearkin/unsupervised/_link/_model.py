"""Fit the mixture, and check that its matches look like duplicates.

EM always finds some class of pairs that are most alike. If those aren't duplicates, or no column
can show whether they are, only copies are linked.
"""

from collections.abc import Callable

import numpy as np

from nearkin.base._messages import Option, quoted
from nearkin.base._validation import Array
from nearkin.unsupervised._link import _levels as levels
from nearkin.unsupervised._link._comparison import BLANK, Comparison
from nearkin.unsupervised._link._evidence import Evidence
from nearkin.unsupervised._link._levels import CLOSE, NEARLY_EQUAL, SAME
from nearkin.unsupervised._link._mixture import Mixture, Scores
from nearkin.unsupervised._link._pairs import Pairs, Sides

_ROUNDS = 12


def score(
    compared: list[Comparison],
    pairs: Pairs,
    verdicts: Array,
    sides: Sides,
    advance: Callable[[float], object],
) -> Scores:
    """Compare some pairs and score them. ``verdicts`` is 1 if confirmed, -1 if rejected, or 0."""
    evidence = Evidence(compared, pairs, verdicts, sides, advance)
    mixture = Mixture(evidence)
    if not (evidence.is_named or evidence.identifying):
        advance(0.5)
        return _exact_copies(mixture, pairs)
    for step in range(_ROUNDS):
        scores = mixture.step()
        if step == _ROUNDS // 2:
            mixture.take_back_misnamed()
        advance(0.5 / _ROUNDS)
    if not evidence.is_named:
        note = "No column holds names, so only near copies are linked."
    elif (column := _objection(mixture)) is None:
        return scores
    else:
        name = compared[column].name
        note = (
            f"The rows that are most alike differ in {quoted(name)} as related things do, so only "
            f"near copies are linked. If duplicates may differ there, give {Option('drop', name)}."
        )
    mixture.keep_near_copies()
    for _ in range(_ROUNDS):
        scores = mixture.step()
    return scores._replace(note=note)


def _objection(mixture: Mixture) -> int | None:
    """Return the column that shows the matches to be one more kind of relative, if any does."""
    evidence, u, shares = mixture.evidence, mixture.u, mixture.matches.shares
    sides, fields = evidence.sides, [evidence.compared[c].field for c in evidence.cells]
    if len(fields) == 1:
        return None
    m = [mixture.estimate(c, levels.tally(evidence.outcomes[c], shares)) for c in evidence.cells]
    agreement, stakes = np.zeros((2, len(fields)))  # A stake is the surprise of equal cells.
    for c in evidence.cells:
        surprise = levels.surprise(u[c], sides.n)
        agreement[c] = levels.beyond_chance(m[c], u[c], surprise)
        filled = (shares[evidence.outcomes[c] != BLANK].sum() + 1e-9) / (shares.sum() + 1e-9)
        stakes[c] = filled * (surprise[SAME] - u[c] @ surprise)
    # Duplicates would agree in the columns whose values recur, such as sex and age.
    expected = agreement[[stakes[c] > 0.2 and u[c][SAME] > 0.01 for c in evidence.cells]]
    n_differing = np.sum(expected < 0.3)
    level = CLOSE if sides.are_two else SAME if n_differing > 1 else NEARLY_EQUAL
    in_name, name = min(
        (levels.beyond_chance(m[c], u[c], levels.reaching(level)), c) for c in evidence.names
    )
    if sides.are_two and any(fields[c].has_phrases for c in evidence.names):
        # Two sources seldom word a title alike, so it takes more to object.
        are_few = shares.sum() < min(sides.n_first, sides.n - sides.n_first) / 3
        return name if in_name < 0.3 and np.sum(expected < 0.15) > 1 and are_few else None
    if in_name < (0.3 if n_differing else 0.2):
        return name
    worst = int(np.argmax(stakes * (1 - agreement)))
    # Many rows under each name, which is never misspelt, are repeated measurements of a thing.
    is_key = shares.sum() > sides.n and min(m[c][SAME] for c in evidence.names) > 0.95
    if is_key and agreement[worst] < 0.4:
        return worst
    is_borne_out = any(
        agreement[c] > 0.6 and stakes[c] > 1 and fields[c].amounts is None
        for c in evidence.identifying
        if c not in evidence.names
    )
    agrees = agreement @ stakes >= 0.6 * stakes.sum() and agreement[stakes.argmax()] >= 0.3
    return None if is_borne_out or agrees else worst


def _exact_copies(mixture: Mixture, candidates: Pairs) -> Scores:
    """Score rows that nothing identifies. Copies are chance if as many pairs differ in one cell."""
    evidence = mixture.evidence

    def n_differences(pairs: Pairs) -> Array:
        columns = (evidence.compared[c].field.codes for c in evidence.cells)
        return np.asarray(sum(codes[pairs.first] != codes[pairs.second] for codes in columns))

    first, second = (evidence.sides.copies[rows] for rows in candidates)
    counts = np.where(np.equal(*candidates), first * (first - 1) / 2, first * second)
    n_same, n_near = np.bincount(n_differences(candidates), counts, 2)[:2]
    odds = np.where(n_differences(evidence.pairs) == 0, (n_same + 1) / (n_near + 0.01), 1e-9)
    log_odds, found = mixture.decide(np.log(odds))
    note = (
        "No column has enough values to identify a row, so only exact copies are linked, and only "
        "if chance doesn't explain them."
    )
    mixture.keep_near_copies()
    return mixture.step()._replace(log_odds=log_odds, probabilities=found, note=note)
