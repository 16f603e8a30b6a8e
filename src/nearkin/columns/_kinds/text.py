"""Short text, as a hash of it all and a set of tokens."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from nearkin.base._validation import Array
from nearkin.columns._feature import Feature, Part, Reading
from nearkin.columns._tokens import TOKEN_SLOTS, digit_tokens, encode_texts, word_tokens
from nearkin.tables import MISSING, Column


@dataclass(frozen=True)
class Text(Feature):
    """A text. Its tokens are its words and their runs of three characters.

    Format version 2 lacks ``any_script``: its words keep their accents, and end at a vowel sign.
    """

    kind, plural, width, can_be_filled = "text", "text", 1 + TOKEN_SLOTS, False

    any_script: bool = False

    @classmethod
    def fit(cls, column: Column) -> tuple[Self, Array, list[str]]:
        feature = cls(column.name, column.markers, any_script=True)
        return feature, feature.read(column).values, []

    def _tokens(self, key: str) -> Iterable[int]:
        return word_tokens(key, self.any_script)

    def read(self, column: Column) -> Reading:
        labels, codes = self.marked(column).categories()
        encoded = encode_texts([*labels, ""], self._tokens)
        encoded[[label in MISSING for label in [*labels, ""]]] = np.nan
        return Reading(encoded[codes])

    @property
    def parts(self) -> list[Part]:
        return [Part("tokens", "tokens", 1)]


class Code(Text):
    """A phone number, a barcode or the like, which is compared by its digits."""

    kind, plural = "code", "codes"

    def _tokens(self, key: str) -> Iterable[int]:
        return digit_tokens(key)
