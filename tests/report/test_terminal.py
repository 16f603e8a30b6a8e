from nearkin.report._layout import Grid
from nearkin.report._terminal import as_text


def test_wide_characters_line_up():
    grid = Grid("", ["name", "n"], [["好瓜", "1"], ["x", "100"]], "<>")
    assert as_text([grid]).splitlines() == ["name    n", "好瓜    1", "x     100"]


def test_wide_grid_is_cut_into_bands_that_repeat_the_first_column(monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    grid = Grid("", ["row", "a" * 10, "b" * 10], [["7", "1", "2"]], ">>>")
    lines = as_text([grid]).splitlines()
    assert [line.split() for line in lines] == [
        ["row", "a" * 10],
        ["7", "1"],
        [],
        ["row", "b" * 10],
        ["7", "2"],
    ]
