"""A kind of column that one file adds: colours such as #ff8800, by their red, green and blue."""

import re

import numpy as np

from nearkin.columns._feature import Feature, Part, Reading

_HEX = re.compile(r"#[0-9a-fA-F]{6}")


class Colour(Feature):
    kind, plural, width = "colour", "colours", 4

    @classmethod
    def holds(cls, column):
        return all(map(_HEX.fullmatch, column.take(~column.missing).text))

    def read(self, column):
        values = np.full((len(column), self.width), np.nan)
        for row, cell in enumerate(column.text):
            if _HEX.fullmatch(cell):
                values[row] = int(cell[1:], 16), *bytes.fromhex(cell[1:])
        return Reading(values, strange=np.flatnonzero(np.isnan(values[:, 0]) & ~column.missing))

    @property
    def parts(self):
        return [Part(name, "number", slot) for slot, name in enumerate(("red", "green", "blue"), 1)]
