"""Cells keep their spelling, and read as the numbers, dates and gaps that were meant."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from nearkin.tables import (
    Column,
    Dialect,
    Expected,
    NumberFormat,
    ReadOptions,
    join_batches,
    read_batches,
)

nan = np.nan


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-2.5", "+.5", "3.", "1E-3", "01234"], [1, -2.5, 0.5, 3, 0.001, 1234]),
        (["1,5", "1,234", "-0,25", "1,5E3"], [1.5, 1.234, -0.25, 1500]),
        (["1,234.5", "1,234", "12,34,567"], [1234.5, 1234, 1234567]),
        (["1.234,5", "1.234", "1.234.567"], [1234.5, 1234, 1234567]),
        (["1 234,5", "1\u00a0234", "1\u202f234", "1'234"], [1234.5, 1234, 1234, 1234]),
        (["\u22125", "(5)", "5-", "\uff11\uff12"], [-5, -5, -5, 12]),
        (["$1,200.50", "-$3", "$(4)", "($4)", "5 €", "USD 6"], [1200.5, -3, -4, -4, 5, 6]),
        (["7.1%", "150 %", "-2%"], [0.071, 1.5, -0.02]),
        (["39,1 mm", "2mm", "1,234 mm", "-4 mm", "5", "-"], [39.1, 2, 1.234, -4, 5, nan]),
        (["51.6#", "12.0*", "3 **", "7[1]", "8²", "5%†", "2"], [51.6, 12, 3, 7, 8, 0.05, 2]),
        (["1.5", "2,5", "3.25"], [1.5, 2.5, 3.25]),
        (["1", "", "NA", "?", "-", "None", ".", "#DIV/0!"], [1] + [nan] * 7),
    ],
)
def test_numbers_as_people_write_them(cells, values):
    parsed = Column("x", cells).numbers()
    assert_array_equal(parsed.values, values)
    assert len(parsed.bad) == 0


@pytest.mark.parametrize(
    "cell", ["about 5", "inf", "1e999", "1_2", "1.2.3", "10-14", "12 34", "(5", "--5", "0x1F"]
)
def test_a_cell_that_is_no_number_is_named_and_the_rest_are_kept(cell):
    parsed = Column("x", ["1", cell, "", "3"]).numbers()
    assert_array_equal(parsed.values, [1, nan, nan, 3])
    assert parsed.bad.tolist() == [1]


def test_only_the_unit_that_a_column_shares_is_taken_off():
    parsed = Column("x", ["5 km/h"] * 9 + ["3 mph"]).numbers()
    assert (parsed.bad.tolist(), parsed.note) == ([9], 'In column "x", "5 km/h" is read as 5.')
    assert len(Column("x", ["1 kg", "2 lb"]).numbers().bad) == 2


def test_plain_and_dressed_numbers_round_as_python_does():
    values = np.random.default_rng(0).lognormal(5, 5, 5000).tolist()
    assert Column("x", list(map(repr, values))).numbers().values.tolist() == values
    assert Column("x", [f"${value:,}" for value in values]).numbers().values.tolist() == values


@pytest.mark.parametrize("content", ["x;y\n1.234;1\n950;2\n", "x\ty\n1,234\t1\n950\t2\n"])
def test_a_number_that_could_be_two_asks_for_the_decimal_mark(read, content):
    with pytest.raises(ValueError, match=r'column "x", "1.234" could be .* decimal=","'):
        read(content).column("x").numbers()
    both = {read(content, decimal=mark).column("x").numbers().values[0] for mark in ".,"}
    assert both == {1.234, 1234}


def test_another_column_settles_the_decimal_mark_and_the_note_shows_it(read):
    parsed = read("x;y\n1.234;1,5\n950;2\n").column("x").numbers()
    assert parsed.note == 'In column "x", "1.234" is read as 1234.'


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *[
            (cell, (2024, 1, 31))
            for cell in [
                *("2024-01-31", "2024/1/31", "31/01/2024", "1/31/24", "31.01.2024", "31-Jan-24"),
                *("31 January 2024", "Jan 31st, 2024", "Wed, 31 Jan 2024", "2024年1月31日"),
                *("20240131T000000", "2024.01.31.", "2024. 1. 31.", "31. 1. 2024"),
            ]
        ],
        ("2024-01", (2024, 1, 1)),
        ("Sept 2024", (2024, 9, 1)),
        ("2024-01-31T10:20:30.5Z", (2024, 1, 31, 10, 20, 30, 500000)),
        ("2024-01-31 10:20+05:30", (2024, 1, 31, 4, 50)),
        ("20240131T102030+0100", (2024, 1, 31, 9, 20, 30)),
        ("1/31/1999 12:05 AM", (1999, 1, 31, 0, 5)),
        ("18.30.00", (1970, 1, 1, 18, 30)),
        ("6:30 pm", (1970, 1, 1, 18, 30)),
    ],
)
def test_dates_as_people_write_them(cell, expected):
    assert Column("x", [cell]).dates().values[0] == datetime(*expected, tzinfo=UTC).timestamp()


def test_impossible_dates_are_named():
    assert Column("x", ["2024-02-29", "2023-02-29", "soon", "NA"]).dates().bad.tolist() == [1, 2]


def test_day_and_month_follow_the_column_or_the_option_or_are_refused():
    february = datetime(2024, 2, 1, tzinfo=UTC).timestamp()
    parsed = Column("x", ["01/02/2024", "13/02/2024"]).dates("mdy")
    assert parsed.values[0] == february
    assert Column("x", ["02/01/2024"]).dates("mdy").values[0] == february
    assert Column("x", ["01/02/2024"], date_order="dmy").dates("mdy").values[0] == february
    with pytest.raises(ValueError, match=r'"01/02/2024" could have .* date_order="dmy"'):
        Column("x", ["01/02/2024", "03/04/2024"]).dates()


def test_labels_stay_as_typed():
    labels, codes = Column("x", ["01234", " Yes ", "None", "-", "NA", "", "Yes", None]).categories()
    assert labels == ["-", "01234", "None", "Yes"]
    assert codes.tolist() == [1, 3, 2, 0, -1, -1, 3, -1]


def test_missing_values_apply_everywhere_or_to_one_column(read):
    content = "x;y;kind\n-200,0;0;a\n0;-200;Unset\n1,5;2;b\n"
    x, y, kind = read(content, missing=["-200", "Y=0", "3=unset"]).columns
    assert_array_equal(x.numbers().values, [nan, 0, 1.5])
    assert y.missing.tolist() == [True, True, False]
    assert kind.categories()[0] == ["a", "b"]
    assert y.markers == ("-200", "0")
    with pytest.raises(ValueError, match='no column "z"'):
        read(content, missing=["z=0"])


def test_missing_values_match_typed_numbers():
    column = Column("x", np.array([-9.9, 1], np.float32)).with_missing(["-9.90"])
    assert column.missing.tolist() == [True, False]


@pytest.mark.parametrize("cells", [[], [""], ["é", "", "a\nb", "x" * 99]])
def test_packed_text_comes_back(cells):
    assert Column.unpack("x", Column("x", cells).pack()).text.tolist() == cells


def test_a_format_that_was_saved_without_footnotes_still_has_none():
    assert Column("x", ["1", "2*"]).parse(NumberFormat(".")).bad.tolist() == [1]


@pytest.mark.parametrize(
    ("content", "options", "is_label"),
    [
        ("NA,1 Europe, Asia,3", {}, True),
        ("NA,1 Europe,? Asia,3", {}, True),
        ("NA,1 EU,2 APAC,3", {}, True),
        ("NA,1 EU,NA APAC,", {}, False),
        ("NA,1 male,2 female,3", {}, False),
        ("NA,1 2, 3,3", {}, False),
        ("NA,1 EU, APAC,3", {"missing": "NA"}, False),
    ],
)
def test_na_among_labels_is_one_unless_it_is_the_files_gap(
    read, tmp_path, content, options, is_label
):
    whole = read("\n".join(["region,x", *content.split() * 2]), **options)
    joined = join_batches(read_batches(tmp_path / "table.csv", ReadOptions(**options)))
    for table in whole, joined:
        assert table.column("region").missing[0] != is_label
        assert any("NA is read as a label" in note for note in table.notes) == is_label


def test_other_new_rows_never_make_na_a_label(read, tmp_path):
    expected = Expected(["region", "x"], "", True, Dialect(), {"x"}, {})
    whole = read("region,x\nNA,1\nEU,\n", expected=expected)
    joined = join_batches(read_batches(tmp_path / "table.csv", ReadOptions(expected=expected)))
    assert [table.column("region").missing[0] for table in (whole, joined)] == [True, True]


@pytest.mark.parametrize(
    "cells", [["caf\udce9"], ["tea", " caf\udce9 ", 3], pd.Series(["caf\udce9"], dtype=object)]
)
def test_a_lone_surrogate_in_a_cell_is_named(cells):
    with pytest.raises(ValueError, match=r'The cell " ?caf\\udce9 ?" has a lone surrogate'):
        list(read_batches({"drink": cells}, ReadOptions()))


def test_a_lone_surrogate_in_a_file_is_named(tmp_path):
    (tmp_path / "a.csv").write_bytes("n,drink\n1,tea\n2,caf\udce9\n".encode("utf-7"))
    with pytest.raises(ValueError, match="has a lone surrogate"):
        list(read_batches(tmp_path / "a.csv", ReadOptions(encoding="utf-7")))
