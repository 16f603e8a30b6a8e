"""Things in a table that the analyst should look at: stand-ins for "missing", and leaks."""

import re
import shlex
from collections import defaultdict

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._features import Feature
from nearkin.tables._text import listed, printable, quoted

_USUAL_STAND_IN = re.compile(r"-9+|9{3,}")


def stand_in_hints(columns: dict[str, Array]) -> list[str]:
    """Point at values such as -200 that recur far outside the rest of several number columns."""
    found = defaultdict(list)
    for name, values in columns.items():
        for outlier in _recurring_outliers(values):
            found[f"{outlier:.15g}"].append(name)
    hints = []
    for value, names in found.items():
        if len(names) > 1 or _USUAL_STAND_IN.fullmatch(value):
            # Zero is an honest value in many columns, so it is best named column by column.
            remedy = f"--missing={value}"
            if value == "0":
                remedy = f"--missing {printable(shlex.quote(f'{names[0]}=0'))} and so on"
            hints.append(
                f"{value} recurs far from the other values of {listed(names, 5)}. "
                f'If it means "missing", give {remedy}.'
            )
    return hints


def _recurring_outliers(values: Array) -> list[float]:
    distinct, sizes = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) < 10:
        return []
    width = distinct[-2] - distinct[1]
    usual_step = np.median(np.diff(distinct))
    ends = ((0, distinct[1] - distinct[0]), (-1, distinct[-1] - distinct[-2]))
    return [
        float(distinct[end])
        for end, gap in ends
        if sizes[end] >= 3 and gap > max(width / 5, 10 * usual_step)
    ]


def leak_hints(features: list[Feature], values: Array, y: Array) -> list[str]:
    """Point at columns that are the target in another spelling."""
    truth = np.unique(y[:5000], return_inverse=True)[1]
    hints = []
    for feature, column in zip(features, values[:5000].T, strict=True):
        codes = np.unique(column, return_inverse=True)[1]
        if len(truth) < 20 or codes.max() != truth.max():
            continue
        if truth.max() < len(truth) / 4:
            copies = len(np.unique(codes * len(truth) + truth)) == truth.max() + 1
        else:  # Any two columns of distinct values pair off, so their order must agree too.
            copies = np.array_equal(codes, truth)
        if copies:
            hints.append(
                f"Column {quoted(feature.name)} gives the target away. If it is not known when "
                "you predict, leave it out with --drop."
            )
    return hints
