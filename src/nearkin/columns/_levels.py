"""A column's categories: which spellings are one, and which only look alike."""

import difflib
import re
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from nearkin.base._messages import Caution, listed, quoted
from nearkin.base._validation import Array
from nearkin.tables import Column, folded, spelling

MAX_LEVELS, FEW_LEVELS = 256, 20
_COMPARED_LEVELS = 200


class Levels(NamedTuple):
    """A column's categories, the commonest first, each under its commonest spelling.

    The first ``n_common`` are worth telling apart. ``respelled`` says which cells count as another,
    and ``apart`` lists the sets of categories that differ only as those do, but are each common.
    """

    names: list[str]
    sizes: Array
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
    families: dict[str, dict[str, int]] = defaultdict(dict)
    for code in np.argsort(-counts, kind="stable").tolist():
        families[folded(labels[code])][labels[code]] = int(counts[code])
    sizes: Counter[str] = Counter()
    respelled, apart = [], []
    for family in families.values():
        if len(family) == 1:
            sizes.update(family)
            continue
        spelt: Counter[str] = Counter()
        for label, size in family.items():
            spelt[spelling(label)] += size
        n_common = sum(_is_common(size, spelt.total()) for size in spelt.values())
        key = spelling if n_common > 1 or column.declared.kind == "category" else folded
        names: dict[str, str] = {}
        for label, size in family.items():
            name = names.setdefault(key(label), label)
            sizes[name] += size
            if name != label:
                respelled.append(f"{quoted(label)} counts as {quoted(name)}")
        if len(names) > 1:
            apart.append(list(names.values()))
    order = sorted(sizes, key=lambda name: (-sizes[name], folded(name), name))
    counts = np.array([sizes[name] for name in order])
    n_common = max(FEW_LEVELS, int(np.sum(counts >= max(2, len(column) // 1000))))
    return Levels(order, counts, min(n_common, MAX_LEVELS, len(order)), respelled, apart)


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
