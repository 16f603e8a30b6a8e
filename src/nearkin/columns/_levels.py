"""A column's categories: which spellings are one, and which only look alike."""

import difflib
import re
import unicodedata
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from nearkin.base._messages import Caution, listed, quoted
from nearkin.base._validation import Array
from nearkin.columns._tokens import words_of
from nearkin.tables import Column, folded, spelling

MAX_LEVELS, FEW_LEVELS = 256, 20
_COMPARED_LEVELS = 200
# What tells labels apart besides their words, as in C++, A-, <5, -1 and 1.5.
_SIGNS = re.compile(r"[^\w\s.,;:'\"!?*`()\u2019-]|(?<![^\W\d])-|-(?![^\W\d])|[.,:](?=\d)")
_SHORT_LABEL = 3


class Levels(NamedTuple):
    """A column's categories, the commonest first, each under its commonest spelling.

    ``values`` has each row's place among them, and the first ``n_common`` are worth telling apart.
    ``respelled`` says which cells count as another, and ``apart`` lists the sets of categories that
    differ only as those do, but are each common.
    """

    names: list[str]
    sizes: Array
    values: Array
    n_common: int
    respelled: list[str]
    apart: list[list[str]]

    def notes(self, name: str) -> list[str]:
        """Say which spellings of a column were merged, and which perhaps should be."""
        notes: list[str] = []
        if self.respelled:
            notes.append(Caution(f"In column {quoted(name)}, {'; '.join(self.respelled[:3])}."))
        if alike := _look_alikes(self):
            notes.append(f"In column {quoted(name)}, {'; '.join(alike)}.")
        return notes


def find_levels(column: Column) -> Levels:
    """Count the categories of a column, merging the rare spellings of each."""
    labels, codes = column.categories()
    counts = np.bincount(codes[codes >= 0], minlength=len(labels))
    own_sizes, keys = counts.tolist(), list(map(folded, labels))
    families: dict[str, list[int]] = defaultdict(list)
    for code in np.argsort(-counts, kind="stable").tolist():
        families[keys[code]].append(code)
    heads, respelled, apart = np.arange(len(labels)), [], []  # The label that each counts as.
    for family in (family for family in families.values() if len(family) > 1):
        spelt: Counter[str] = Counter()
        for code in family:
            spelt[spelling(labels[code])] += own_sizes[code]
        n_common = sum(_is_common(size, spelt.total()) for size in spelt.values())
        key = spelling if n_common > 1 or column.declared.kind == "category" else folded
        firsts: dict[str, int] = {}
        for code in family:
            heads[code] = head = firsts.setdefault(key(labels[code]), code)
            if head != code:
                respelled.append(f"{quoted(labels[code])} counts as {quoted(labels[head])}")
        if len(firsts) > 1:
            apart.append([labels[code] for code in firsts.values()])
    totals = np.bincount(heads, counts, len(labels)).astype(np.intp)
    by_key = np.array(sorted(np.flatnonzero(totals).tolist(), key=lambda c: (keys[c], labels[c])))
    order = by_key[np.argsort(-totals[by_key], kind="stable")]
    places = np.empty(len(labels))
    places[order] = np.arange(len(order))
    n_common = max(FEW_LEVELS, int(np.sum(totals >= max(2, len(column) // 1000))))
    return Levels(
        [labels[code] for code in order.tolist()],
        totals[order],
        np.r_[places[heads], np.nan][codes],
        min(n_common, MAX_LEVELS, len(order)),
        respelled,
        apart,
    )


def gist(label: str) -> str:
    """Return what labels share if they differ only in stops, spaces, accents and letter case.

    In a very short label, each of those may be the whole point.
    """
    key = folded(label)
    letters = "".join(words_of(key))
    if len(letters) <= _SHORT_LABEL:
        return spelling(label).replace(".", "") if letters.isalpha() else spelling(label)
    numbers = re.findall(r"\d+", key)
    return " ".join([letters, *numbers, *(s for s in _SIGNS.findall(key) if not _is_mark(s))])


def _is_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("M")


def _is_common(size: int, total: int) -> bool:
    return (size >= 2 and size >= total / 10) or (size >= 20 and size >= total / 25)


def _look_alikes(levels: Levels) -> list[str]:
    """Describe the categories that may be one: common spellings, and likely slips of the hand."""
    found = [f"{listed(names)} are each common, so they stay apart" for names in levels.apart[:2]]
    counted = list(zip(levels.names, levels.sizes.tolist(), strict=True))
    common = [(name, size) for name, size in counted[:_COMPARED_LEVELS] if size >= 10]
    for name, size in counted[::-1][:_COMPARED_LEVELS] if common else ():
        near = (o for o, many in common if many >= 10 * size and _is_slip(folded(name), folded(o)))
        if size <= 5 and (other := next(near, None)):
            found.append(f"{quoted(name)} is rare, and may be a misspelling of {quoted(other)}")
    return found[:3]


def _is_slip(rare: str, common: str) -> bool:
    if abs(len(rare) - len(common)) > 2 or re.findall(r"\d+", rare) != re.findall(r"\d+", common):
        return False
    if rare.strip(".,;:'\"!?*` ") == common.strip(".,;:'\"!?*` "):
        return True
    return len(common) >= 5 and difflib.SequenceMatcher(None, rare, common).ratio() >= 0.8
