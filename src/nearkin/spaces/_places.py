"""Pairs of columns that are a latitude and a longitude, as kilometres north and east."""

import re
from typing import NamedTuple

import numpy as np

from nearkin.base._validation import Array
from nearkin.spaces._earth import Earth
from nearkin.spaces._terms import Ramps, Terms
from nearkin.tables import name_words

_LATITUDE = re.compile(r"lat|latitude?|latitudine|breite|breitengrad|纬度")
_LONGITUDE = re.compile(r"lon|long|lng|longitude?|longitudine|l(ä|ae)nge(ngrad)?|经度")


class Place(NamedTuple):
    """Two groups of terms, and the map from all terms to a flat projection about the median."""

    groups: list[int]
    kilometres: Array


def find_places(terms: Terms) -> list[Place]:
    """Pair the columns of degrees whose names differ only in that, as ``pickup_lat`` might."""
    found: dict[tuple[str, ...], dict[int, tuple[int, Ramps]]] = {}
    for at, group in enumerate(terms.groups):
        feature = terms.features[group.feature]
        if not (isinstance(group, Ramps) and group.knots and feature.kind == "number"):
            continue
        words = name_words(feature.name)
        for axis, (name, limit) in enumerate([(_LATITUDE, 90), (_LONGITUDE, 360)]):
            rest = tuple(word for word in words if not name.fullmatch(word))
            if len(rest) < len(words) and max(map(abs, group.limits)) <= limit:
                found.setdefault(rest, {}).setdefault(axis, (at, group))
    places = []
    for pair in (pair for pair in found.values() if len(pair) == 2 and pair[0] != pair[1]):
        kilometres = np.zeros((len(terms.owners), 2))
        for axis, (at, group) in pair.items():
            kilometres[terms.firsts[at] + 1 : terms.firsts[at + 1], axis] = group.spans
        kilometres[:, 1] *= np.cos(np.radians(pair[0][1].middle))
        places.append(Place([pair[0][0], pair[1][0]], np.radians(kilometres) * Earth.unit))
    return places
