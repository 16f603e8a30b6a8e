"""Short text as a set of tokens: its words and their runs of three characters, hashed.

A row's tokens are packed, four to a float, so that they travel in one matrix with its numbers.
"""

import re
import unicodedata
import zlib
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import chain

import numpy as np

from nearkin.base._validation import Array
from nearkin.tables import name_key, spelling

_BITS = 13
N_TOKENS = 1 << _BITS
FIRST_TRIGRAM = N_TOKENS // 2  # Words hash to the numbers below, and 0 is no token.
TOKEN_SLOTS = 24
_SHIFTS = _BITS * np.arange(4)
TOKENS_PER_CELL = TOKEN_SLOTS * len(_SHIFTS)

_ASCII_WORD = re.compile(r"[a-z0-9]+")
# Letters that Unicode doesn't take apart into a base and an accent.
_BASES = dict(zip("øłđðħŧıŋĸ", "olddhtinq", strict=True)) | {"æ": "ae", "œ": "oe", "þ": "th"}
_ACCENTED_SCRIPTS = ("LATIN", "GREEK", "CYRILLIC")
# A letter of those scripts with its accents, once taken apart.
_ACCENTS = re.compile(r"(?<=[\x00-\u052f])[\u0300-\u036f]+")


def words_of(text: str) -> list[str]:
    """Return a text's words, casefolded and without Latin, Greek or Cyrillic accents.

    The marks of other scripts, such as vowel signs, stay in their words.
    """
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    return _bare_text(text).replace("_", " ").split()


def _bare_text(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text).casefold()
    return _ACCENTS.sub("", "".join(map(_bare, folded)))


@lru_cache(maxsize=20_000)
def _bare(character: str) -> str:
    """Return what a character is within a word: a space if it parts words."""
    category = unicodedata.category(character)
    name = unicodedata.name(character, "")
    if (category == "Cf" and character != "\u200b") or name.startswith("VARIATION SELECTOR"):
        return ""  # Joiners and soft hyphens only change how a word is drawn.
    if category[0] not in "LMN" and character != "_":
        return " "
    if not name.startswith(_ACCENTED_SCRIPTS):
        return character
    base = unicodedata.normalize("NFD", character)[0]
    return _BASES.get(base, base)


def word_tokens(key: str, any_script: bool) -> Iterable[int]:
    """Return the words' tokens, and then their runs'. Unless ``any_script``, marks part words."""
    spelt = _bare_text(key).split() if any_script and not key.isascii() else re.findall(r"\w+", key)
    words = list(map(_word_tokens, spelt))
    return chain((w[0] for w in words), *(w[1:] for w in words))


def digit_tokens(key: str) -> Iterable[int]:
    """Return the tokens of a code: each digit with its place from the right, and runs of three.

    Separators and leading zeros don't count.
    """
    digits = "".join(words_of(spelling(key))).lstrip("0")
    placed = (_word_tokens(f"{digit}{place}")[0] for place, digit in enumerate(reversed(digits)))
    return chain(placed, _word_tokens(digits)[1:])


def encode_texts(texts: list[str], tokens_of: Callable[[str], Iterable[int]]) -> Array:
    """Return a row for each text: a hash of it all, and then its packed tokens.

    If there are too many, the first are kept.
    """
    encoded = np.empty((len(texts), 1 + TOKEN_SLOTS))
    for start in range(0, len(texts), 10_000):
        keys = list(map(name_key, texts[start : start + 10_000]))
        tokens = np.zeros((len(keys), TOKENS_PER_CELL), np.int64)
        for row, key in zip(tokens, keys, strict=True):
            found = dict.fromkeys(tokens_of(key))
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
