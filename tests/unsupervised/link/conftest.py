import numpy as np
import pandas as pd
import pytest

SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvw" for vowel in "aeiou"]


@pytest.fixture
def people():
    """Make people who share their surname, street and town with a household of about three."""

    def make(n, seed=0):
        rng = np.random.default_rng(seed)

        def words(size, n_words):
            made = ["".join(each) for each in rng.choice(SYLLABLES, (n_words, 3))]
            return rng.choice(np.array(made, object), size)

        homes = {
            "surname": words(n // 3, n),
            "street": rng.integers(1, 99, n // 3).astype(str) + " " + words(n // 3, n) + " road",
            "town": words(n // 3, 20),
        }
        frame = pd.DataFrame(homes).iloc[rng.integers(n // 3, size=n)].reset_index(drop=True)
        frame.insert(0, "given_name", words(n, n))
        born = np.datetime64("1940-01-01") + rng.integers(25_000, size=n).astype("m8[D]")
        return frame.assign(born=born.astype(str))

    return make


@pytest.fixture
def mistyped():
    """Drop a letter from a fifth of a table's cells, and blank a twentieth."""

    def make(frame, seed=1):
        rng = np.random.default_rng(seed)

        def typed(cell):
            luck, at = rng.random(), rng.integers(len(cell))
            return None if luck < 0.05 else cell[:at] + cell[at + 1 :] if luck < 0.25 else cell

        return frame.map(typed)

    return make


@pytest.fixture
def with_duplicates(people, mistyped):
    """Make 450 people and 150 duplicates. The index says who each row is."""
    frame = people(450)
    return pd.concat([frame, mistyped(frame.sample(150, replace=True, random_state=0))])
