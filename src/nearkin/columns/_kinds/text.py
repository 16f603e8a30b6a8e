"""Short text, as a hash of it all and a set of tokens."""

import numpy as np

from nearkin.columns._feature import Feature, Part, Reading
from nearkin.columns._tokens import TOKEN_SLOTS, encode_texts
from nearkin.tables import MISSING, Column


class Text(Feature):
    """A text. Its tokens are its words and their runs of three characters."""

    kind, plural, width, can_be_filled = "text", "text", 1 + TOKEN_SLOTS, False

    def read(self, column: Column) -> Reading:
        labels, codes = self.marked(column).categories()
        encoded = encode_texts([*labels, ""])
        encoded[[label in MISSING for label in [*labels, ""]]] = np.nan
        return Reading(encoded[codes])

    @property
    def parts(self) -> list[Part]:
        return [Part("tokens", "tokens", 1)]
