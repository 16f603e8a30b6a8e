import numpy as np
import pandas as pd
import pytest

import nearkin
from nearkin.unsupervised import _donors
from nearkin.unsupervised._candidates import Candidates

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("name", ["rooms", "town"])
def test_a_blank_gets_the_median_or_the_vote_of_brute_force(houses, by_definition, name):
    frame = houses(200)
    cells, blank = frame[name].to_numpy(), frame[name].isna().to_numpy()
    distances = by_definition(frame, frame, 0, **{name: 0})
    distances[:, blank] = np.inf
    filled = nearkin.fill(frame, 6)[name]
    assert blank.any()
    assert (filled[~blank] == cells[~blank]).all()
    for row in np.flatnonzero(blank):
        nearest = np.argsort(distances[row])[:6]
        votes = pd.Series(1 / distances[row, nearest]).groupby(cells[nearest]).sum()
        winner = votes.idxmax() if name == "town" else (votes.cumsum() >= votes.sum() / 2).idxmax()
        assert filled[row] == winner


def test_other_cells_stay_as_typed(tmp_path):
    lines = [f"{i:04};{i % 9},50;{2 * (i % 9)},10 €;;{'x' * (i % 2)}" for i in range(40)]
    lines[4], lines[5] = "0004;4,50;NA;;", "0005;5,50;ask;;x"
    path = tmp_path / "goods.csv"
    path.write_text("\n".join(["id;size;price;notes;sale", *lines]), encoding="utf-8")
    with pytest.warns(UserWarning, match='Filled 1 cell of "price". On 38 hidden cells'):
        filled = nearkin.fill(path, mark=True)
    assert filled.pop("filled").tolist() == [None] * 4 + ["price"] + [None] * 35
    lines[4] = "0004;4,50;8,10 €;;"
    assert [";".join(c or "" for c in row) for row in zip(*filled.values(), strict=True)] == lines


def test_a_frame_keeps_its_types_and_dates_stay_blank(houses):
    frame = houses(60)
    with pytest.warns(UserWarning, match='Blanks remain in "sold"'):
        filled = pd.DataFrame(nearkin.fill(frame))
    assert filled["area"].equals(frame["area"])
    assert filled["sold"].isna().equals(frame["sold"].isna())


def test_a_hidden_cell_does_not_vote_for_itself():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["a", "b"])
    frame.loc[0, "b"] = None
    with pytest.warns(UserWarning, match="the other columns say little"):
        nearkin.fill(frame)
    with pytest.raises(ValueError, match='only "b" is compared'):
        nearkin.fill(frame, columns="b")


@pytest.mark.parametrize("shortlist", [512, 40])
def test_a_wide_table_is_searched_once_for_the_same_cells(monkeypatch, shortlist):
    """A short list leaves some cells in doubt, and only those are searched for again."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(150, 4)) @ random.normal(size=(4, 40))).add_prefix("x")
    frame["x0"] = np.where(frame.x0 > 0, "high", "low")
    frame = frame.mask(random.random(frame.shape) < 0.05)
    nearest, searches = Candidates.nearest, []
    monkeypatch.setattr(Candidates, "nearest", lambda *a: searches.append(1) or nearest(*a))
    monkeypatch.setattr(_donors, "_SHORTLIST", shortlist)
    monkeypatch.setattr(_donors, "_WIDE", 40)
    filled = pd.DataFrame(nearkin.fill(frame))
    assert (len(searches) == 1) == (shortlist == 512)
    monkeypatch.setattr(_donors, "_WIDE", 99)
    assert filled.equals(pd.DataFrame(nearkin.fill(frame)))
