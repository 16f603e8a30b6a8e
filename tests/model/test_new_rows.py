"""New rows are read as the training table was, each by itself, and none goes unanswered."""

import random
import warnings

import numpy as np
import pandas as pd
import pytest

from nearkin.model import load


@pytest.fixture
def save(tmp_path):
    def save(text, name="new.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.replace(" / ", "\n").encode(encoding))
        return tmp_path / name

    return save


@pytest.fixture
def echo(quick, save, tmp_path):
    """Train and reload a model that answers a cell of ``x`` with its place in the training list."""

    def train(cells, name="x", delimiter=";", **options):
        rows = [f"{cell}{delimiter}{place}" for place, cell in enumerate(cells)]
        path = save("\n".join([f"{name}{delimiter}y", *rows]), "train.csv")
        quick(path, k=1, task="regression", keep=name, **options).save(tmp_path / "model.kin")
        return load(tmp_path / "model.kin")

    return train


def predicted(model, path, **options):
    with warnings.catch_warnings(action="error"):
        warnings.filterwarnings("ignore", ".*training row")
        return model.predict(path, **options)["prediction"].tolist()


@pytest.fixture(scope="module")
def ab(quick):
    a, b = np.random.default_rng(0).integers(0, 10, (2, 60))
    return quick(pd.DataFrame({"id": [f"P{i}" for i in range(60)], "a": a, "b": b, "y": a > b}))


@pytest.mark.parametrize(
    ("text", "n_rows"),
    [
        ("a,b / 0,0 / 1,0 / 0,0 / 0,1 / 0,0 / 1,1", 6),
        ("a,b / 1,2 / 1,2 / 2,1 / 1,1 / 3,1 / 8,7", 6),
        ("id,a,b / P1,1,2 / P2,4,5 / P3,,", 3),
        ("id,a,b / P3,, / P1,1,2 / P2,4,5", 3),
        ("id,a,b / P1,1,2 / Jo Ann Lee,,", 2),
        ("id,a,b / P1,1,2 / P2,4,5 / Average,3,3", 3),
        ("a,b / 1,2 / NA,NA / ?,?", 3),
    ],
)
def test_every_row_of_data_gets_a_prediction(ab, save, text, n_rows):
    assert len(predicted(ab, save(text))) == n_rows


def test_a_row_of_gaps_is_far(ab, save):
    assert ab.predict(save("id,a,b / P1,1,2 / P2,4,5 / P3,,"))["far"].tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("text", "n_rows", "warning"),
    [
        ("a,b / 1,2 / , / 7,8", 2, "wholly empty: line 3"),
        ("a,b / , / 1,2 / 7,8 / ,", 2, r"wholly empty: line 2\."),
        ("id,a,b / P1,1,2 / P2,4,5 / Total,5,7", 2, "below the data: line 4"),
        ("id,a,b / P1,1,2 / P2,4,5 / Total,2,7", 3, "may be a row of totals: line 4"),
        ("a,b / (cm),(kg) / 1,2", 1, "above the data: line 2"),
        ("Made in May / id,a,b / P1,1,2", 1, "above the data: line 1"),
        ("a,b / 1,2 / Source: our own survey,", 1, "below the data: line 3"),
        ("id,a,b / P1,1,2 / P2", 2, "end early"),
    ],
)
def test_whatever_is_skipped_is_warned_of(ab, save, text, n_rows, warning):
    with pytest.warns(UserWarning, match=warning) as caught:
        assert len(ab.predict(save(text))["far"]) == n_rows
    assert caught[0].filename == __file__


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_the_decimal_mark_is_remembered(echo, save, options):
    model = echo(["1,25", "1.200,5", "2,5", "1.400", "1.250"], **options)
    assert predicted(model, save("x / 1.250")) == [4]
    assert predicted(model, save("x / 1,250 / 1.400")) == [0, 3]
    assert predicted(model, save("x / 1.250"), decimal=".") == [0]
    assert predicted(model, pd.DataFrame({"x": [1.250]})) == [0]


def test_whole_numbers_take_the_mark_of_their_table(quick, save):
    model = quick(save("n;z;y / 1;0,5;0 / 700;0,5;1 / 1250;0,5;2 / 3000;1,5;3"), k=1, drop="z")
    assert predicted(model, save("n / 1.250")) == [2]


def test_a_row_that_shows_another_mark_follows_it_and_the_others_are_warned_of(quick, save):
    table = "a,b,y / 1.25,2.5,0 / 1250,2.5,1 / 1.25,9.5,2 / 1250,9.5,3 / 600,5.5,4"
    model = quick(save(table), k=1, task="regression")
    assert predicted(model, save("a;b / 1,250;2,5 / 1.250;9,5")) == [0, 3]
    with pytest.warns(UserWarning, match=r'"1,250" \(row 2\).* give decimal=","'):
        assert model.predict(save("a;b / 1,250;2,5 / 1,250;9"))["prediction"].tolist() == [0, 3]
    assert predicted(model, save("a;b / 1,250;2,5 / 1,250;9"), decimal=",") == [0, 2]


def test_where_training_showed_no_convention_the_new_file_must(quick, save):
    days = pd.to_datetime(["2024-01-02", "2024-02-01", "2024-02-13", "2024-05-05"])
    table = pd.DataFrame({"x": [1.25, 1250, 7, 9], "day": days, "y": [0.5, 1, 2, 3]})
    by_x, by_day = quick(table, k=1, drop="day"), quick(table, k=1, drop="x", keep="day")
    assert predicted(by_x, save("x;z / 1,250;a / 7,5;b")) == [0.5, 2]
    assert predicted(by_day, save("day / 01/02/2024 / 13/02/2024")) == [1, 2]
    with pytest.raises(ValueError, match='decimal=","'):
        by_x.predict(save("x;z / 1,250;a"))
    with pytest.raises(ValueError, match='date_order="dmy"'):
        by_day.predict(save("day / 01/02/2024"))


def test_the_order_of_dates_is_remembered(echo, save):
    model = echo(["02/01/2024", "01/02/2024", "25/12/2024", "13/06/2024"])
    assert predicted(model, save("x / 01/02/2024 / 2024-12-25")) == [1, 2]
    with pytest.warns(UserWarning, match='date_order="mdy"'):
        assert model.predict(save("x / 01/02/2024 / 12/25/2024"))["prediction"].tolist() == [1, 2]


def test_dotted_times_are_remembered(echo, save):
    assert predicted(
        echo(["18.30.00", "10.05.00", "23.00.00", "04.00.00"]), save("x / 10.05.00")
    ) == [1]


@pytest.mark.parametrize("gap", ["", " "])
def test_multipliers_multiply(echo, save, gap):
    model = echo([f"{n}{gap}K" for n in (5, 100, 900, 1300)])
    assert predicted(model, save("x / 1.3M / 0.1 M / 5k")) == [3, 1, 0]


def test_multipliers_may_be_mixed_in_training(echo, save):
    model = echo(["900K", "100K", "5K", "1.3M", "2B", "950"], delimiter=",")
    assert predicted(model, save("x / 1300000 / 2e9 / 1K / $0.9M")) == [3, 4, 5, 0]


@pytest.mark.parametrize(
    ("cell", "other", "units"),
    [
        ("{} mm", "5 cm", '"mm", and "cm"'),
        ("{} g", "5 kg", '"g", and "kg"'),
        ("${}", "5 €", '"\\$", and "€"'),
        ("{}", "5 cm", 'no unit, and "cm"'),
    ],
)
def test_another_unit_is_missing_and_both_are_named(echo, save, cell, other, units):
    model = echo([cell.format(n) for n in (5, 39.1, 40, 41, 5000)])
    assert predicted(model, save(f"x / {cell.format(5)} / 41")) == [0, 3]
    with pytest.warns(UserWarning, match=units):
        result = model.predict(save(f"x / {other}"))
    assert (result["prediction"][0], result["far"][0]) == (2, True)


def test_a_unit_in_the_columns_name_may_be_typed(echo, save):
    assert predicted(echo([5, 39, 60, 90], "bill_mm"), save("bill_mm / 39 mm / 60")) == [1, 2]


def test_the_encoding_is_remembered_unless_the_file_is_unicode(quick, save):
    table = save("x,y / Москва,0.5 / Омск,1 / Уфа,2 / Тверь,3", encoding="cp1251")
    model = quick(table, k=1, keep="x", encoding="cp1251")
    for encoding in ("cp1251", "utf-8", "utf-8-sig"):
        assert predicted(model, save("x / Омск / Уфа", encoding=encoding)) == [1, 2]


def test_names_match_however_their_words_are_joined(species, penguins):
    spaced = penguins.rename(columns=lambda name: name.replace("_", " ").title())
    assert predicted(species, spaced) == predicted(species, penguins)
    with pytest.raises(ValueError, match='could be any of "Bill Length Mm", "billLengthMm"'):
        species.predict(spaced.assign(billLengthMm=1))


def test_one_column_never_stands_for_two(quick, blobs):
    table = blobs().rename(columns={"b": "A"})
    with pytest.raises(ValueError, match='no column "A"'):
        quick(table).predict(table[["a"]])


def test_a_blank_column_keeps_its_place_without_a_header(quick, blobs, save):
    model = quick(blobs()[["y", "a", "b"]], "y")
    with warnings.catch_warnings(action="ignore"):
        expected = model.predict(pd.DataFrame({"a": [3.0], "b": [np.nan]}))
        assert model.predict(save("no,3.0,"))["probability_yes"] == expected["probability_yes"]


def test_na_is_a_level_or_a_gap_as_it_was_in_training(echo, quick, save):
    labels = pd.DataFrame({"x": ["EU", "NA", "SA", None], "y": [0.5, 1, 2, 3]})
    assert predicted(quick(labels, k=1, keep="x"), save("x,z / NA,1 / ,1")) == [1, 3]
    gaps = echo(["Ca", "NA", "Fe", "Na"], missing="NA")
    assert predicted(gaps, labels[:2].assign(x=["NA", "Fe"])) == [1, 2]


CITIES = {
    "utf-8": ["Köln", "北京", "Rome"],
    "utf-16": ["Köln", "北京", "Rome"],
    "cp1252": ["Köln", "São Paulo", "Rome"],
    "gb18030": ["北京", "上海", "Rome"],
    "cp1251": ["Омск", "Уфа", "Rome"],
}


@pytest.mark.parametrize("seed", [*range(20), 129, 336])
def test_a_file_is_predicted_as_its_rows_are_one_at_a_time(quick, save, seed):
    rng = random.Random(seed)
    delimiter, encoding = rng.choice(",;\t|"), rng.choice(list(CITIES))
    mark, unit, day_first = rng.choice(".,"), rng.choice(["", " mm", "K"]), rng.random() < 0.5
    has_header = rng.random() < 0.8

    def number(value, digits, mark):
        text = f"{value:{rng.choice([',', ''])}.{digits}f}"
        return text if mark == "." else text.translate(str.maketrans(".,", ",."))

    def row(odd):
        def either(usual, *others):
            return rng.choice(others) if rng.random() < odd else usual

        day, month = rng.randint(1, 20), rng.randint(1, 12)
        day, month = (day, month) if either(day_first, not day_first) else (month, day)
        cells = [
            either(f"r{rng.randrange(10**6)}", "Total", "Jo Doe"),
            number(rng.choice([1.25, 1250, 7.5, 4000]), rng.choice([0, 1, 3]), either(mark, *".,")),
            number(rng.uniform(1, 900), rng.choice([0, 3]), mark) + either(unit, " cm", "M", ""),
            f"{day:02}/{month:02}/2024",
            either(rng.choice(CITIES[encoding]), "ROME", "Oslo"),
        ]
        return cells[:1] + [either(cell, "", "NA", "-", "oops") for cell in cells[1:]]

    def write(rows, names):
        lines = [names] * has_header + rows
        quoted = ([f'"{c}"' if delimiter in c else c for c in cells] for cells in lines)
        return save("\n".join(map(delimiter.join, quoted)), encoding=encoding)

    names = ["id", "area", "size", "day", "city"]
    training = [[*row(0), str(rng.random()).replace(".", mark)] for _ in range(60)]
    given = {"encoding": encoding} if encoding == "cp1251" else {}
    model = quick(write(training, [*names, "y"]), weights="distance", **given)
    assert len(model.summary["dropped"]) == 1
    rows = [row(rng.choice([0.1, 0.3, 0.9])) for _ in range(12)]
    with warnings.catch_warnings(action="ignore"):
        whole = model.predict(write(rows, names))
        alone = [model.predict(write([cells], names)) for cells in rows]
    for name, values in whole.items():
        assert values.tolist() == [value for each in alone for value in each[name].tolist()]
