"""Short text as a set of tokens: its words and their runs of three characters, hashed.

A row's tokens are packed, four to a float, so that they travel in one matrix with its numbers.
"""

import re
import zlib
from functools import lru_cache
from itertools import chain

import numpy as np

from nearkin.base._validation import Array
from nearkin.tables import name_key

_BITS = 13
N_TOKENS = 1 << _BITS
FIRST_TRIGRAM = N_TOKENS // 2  # Words hash to the numbers below, and 0 is no token.
TOKEN_SLOTS = 24
_SHIFTS = _BITS * np.arange(4)
TOKENS_PER_CELL = TOKEN_SLOTS * len(_SHIFTS)


def encode_texts(texts: list[str]) -> Array:
    """Return a row for each text: a hash of it all, and then its packed tokens.

    If there are too many, the words come first.
    """
    encoded = np.empty((len(texts), 1 + TOKEN_SLOTS))
    for start in range(0, len(texts), 10_000):
        keys = list(map(name_key, texts[start : start + 10_000]))
        tokens = np.zeros((len(keys), TOKENS_PER_CELL), np.int64)
        for row, key in zip(tokens, keys, strict=True):
            words = [_word_tokens(word) for word in re.findall(r"\w+", key)]
            found = dict.fromkeys(chain((w[0] for w in words), *(w[1:] for w in words)))
            row[: len(found)] = list(found)[:TOKENS_PER_CELL]
        block = encoded[start : start + len(keys)]
        block[:, 0] = list(map(_hash, keys))
        block[:, 1:] = (tokens.reshape(len(keys), TOKEN_SLOTS, -1) << _SHIFTS).sum(axis=2)
    return encoded


def unpack_tokens(packed: Array) -> Array:
    """Return each row's tokens, padded with 0."""
    whole = np.nan_to_num(packed).astype(np.int64)
    tokens: Array = (whole[:, :, None] >> _SHIFTS) & (N_TOKENS - 1)
    return tokens.reshape(len(packed), -1)


@lru_cache(maxsize=100_000)
def _word_tokens(word: str) -> tuple[int, ...]:
    padded = f" {word} "
    trigrams = (FIRST_TRIGRAM + _hash(padded[i : i + 3]) % FIRST_TRIGRAM for i in range(len(word)))
    return 1 + _hash(word) % (FIRST_TRIGRAM - 1), *trigrams


def _hash(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))
