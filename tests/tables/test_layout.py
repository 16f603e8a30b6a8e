"""Which rows are names, which are data, and what is refused rather than guessed."""

import gzip
import io
import warnings
import zipfile

import pandas as pd
import pytest

from nearkin.tables import Dialect, Expected, ReadOptions, read_table


def rows(table):
    return [list(row) for row in zip(*(column.text for column in table.columns), strict=True)]


CATEGORIES = "low,small,no\nhigh,big,yes\nlow,big,yes\nhigh,small,no\nlow,small,yes\nlow,big,no\n"


@pytest.mark.parametrize(
    ("content", "names", "n_rows"),
    [
        ("price,size,buy\n" + CATEGORIES, ["price", "size", "buy"], 6),
        ("0,1,2\n0.5,7,1\n0.25,3,0\n4,2,1\n", ["0", "1", "2"], 3),
        ("country,2019,2020\nChad,5,4\nPeru,7,8\nFiji,1,2\n", ["country", "2019", "2020"], 3),
        (",x,y\n0,1.5,a\n1,2.5,b\n", ["column1", "x", "y"], 2),
        (",x\n0,1.5\n1,2.5\n2,4\n", ["column1", "x"], 3),
        ('"x" "y"\n"1" 1.5 "a"\n"2" 2.5 "b"\n"3" 1.5 "a"\n', ["column1", "x", "y"], 3),
        ("x,y\n" + "sky,1,2\n" * 4, ["column1", "x", "y"], 4),
        ("x,y\n1.5,2,a\n2.5,3,b\n3.5,3,b\n", ["x", "y", "column3"], 3),
        ("#,name,size\n1,ant,2\n2,bee,3\n", ["#", "name", "size"], 2),
        ("colour,size\n#ff0000,2\n#00ff00,3\n#0000ff,3\n", ["colour", "size"], 3),
        ("x,x,X,x_2\n1,2,3,4\n5,6,7,9\n", ["x", "x_2_", "X", "x_2"], 2),
        ('"body\nmass",y\n1,2\n3,5\n', ["body mass", "y"], 2),
        ("size\n1.5\n2.5\n", ["size"], 2),
        ("city\nNew York\nRome\nOslo\nRome\n", ["city"], 4),
        ("x,y\n1,a\n", ["x", "y"], 1),
        ("By,Ann\nRows,3\n\nx,y\n1,2\n3,5\n4,4\n5,1\n", ["x", "y"], 4),
        ("x,y,note\n1,2\n3,4,late\n5,6\n7,8\n", ["x", "y", "note"], 4),
        ("x,kind\noops,a\n2,b\n3,a\n4,b\n", ["x", "kind"], 4),
        ("grade,x,y\nGood,1,2\nPoor,3,4\nGood,5,6\nAverage,7,8\n", ["grade", "x", "y"], 4),
        ("id,x\n1,2\n2,5\n3,5\nAverage,4\n", ["id", "x"], 3),
        ("country,2019\nChad,5\nPeru,7\nFiji,1\n", ["country", "2019"], 3),
        ("By,Ann\nprice,size,buy\n" + CATEGORIES * 2, ["price", "size", "buy"], 12),
        ("Survey, 2024\nx,y\n" + "1,a\n2,b\n" * 4, ["x", "y"], 8),
        ("% a, b\n% today\nx,y\n1,2\n3,5\n", ["x", "y"], 2),
        ('x y z\n1.25  a\n2 30 "b c"\n300 4 a\n4  b\n', ["x", "y", "z"], 4),
        ("tags,x\na;b,1\nc;d,2\ne;f,3\n", ["tags", "x"], 3),
        ("at,x\n2024-01-01 10:00,1\n2024-01-02 11:00,2\n", ["at", "x"], 2),
        ("PAR1,PAR2\n1,2\n3,5\n", ["PAR1", "PAR2"], 2),
    ],
)
def test_a_header_is_recognised(read, content, names, n_rows):
    table = read(content)
    assert (table.names, len(table)) == (names, n_rows)


@pytest.mark.parametrize(
    "content",
    [
        CATEGORIES,
        "1,2,3,a\n4,2,1,b\n7,1,3,a\n",
        "?,2.5,3,a\n4,2,1,b\n7,1,3,a\n",
        "ant,1,0,2\nbee,0,1,1\ncat,1,1,3\n",
        "5.1,3.5,a\n",
        "5.1,rare\n1,a\n2,a\n3,b\n4,b\n",
        "1995,2.5,a\n3750,1,b\n4100,7,a\n",
        ",,3,\n1,5,3,4\n2,1,4,4\n7,3,2,1\n",
        "#ff0000,2,1\n#00ff00,3,1\n#0000ff,3,4\n",
        "1,5 2,5\n3,5 0,5\n7 1,25\n",
        'ham\tOk, see you\nspam\t"Win now\nham\tShe said "no" to it\nham\tFine\n',
    ],
)
def test_a_first_row_of_data_is_kept(read, content):
    table = read(content)
    assert (table.has_header, len(table)) == (False, content.count("\n"))


def test_a_header_that_nothing_confirms_is_called_a_guess(read):
    assert "give --no-header" in read("ant,Oslo\nbee,Rome\ncat,Bern\n").notes[1]


def test_expected_columns_stay_though_blank(read):
    expected = Expected(["x", "y", "z"], "", True, Dialect(), {"x"}, {})
    assert read("x,y,z\n7,,9\n", expected=expected).names == ["x", "y", "z"]
    assert read("x,y,z\n7,,9\n").names == ["x", "z"]


def test_blanks_in_fixed_width_columns_stay_in_their_columns(read):
    table = read(
        "body mass  age  city\n     3750   12  Rome\n           140  New York\n"
        "      380       Oslo\n     4100    7  Rome\n"
    )
    assert table.names == ["body mass", "age", "city"]
    assert rows(table)[1:3] == [["", "140", "New York"], ["380", "", "Oslo"]]


def test_quotes_keep_separators_and_line_breaks_in_a_cell(read):
    table = read('x,text\n1,"a, ""b""\nc"\n2,5" disk\n3,"say \\"hi\\", then go"\n')
    assert table.column("text").text.tolist() == ['a, "b"\nc', '5" disk', 'say "hi", then go']


def test_a_row_that_ends_early_is_kept_and_named(read):
    table = read("x,y,z\n1,2,3\n4,5,6\n7,8")
    assert rows(table)[2] == ["7", "8", ""]
    assert "line 4" in table.notes[-1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows of data"),
        ("x,city\n1,Rome\n2,Paris, Texas\n3,Oslo\n4,Bern\n", r"line 3 .* has 3 cells.* quotes"),
        ('x,city\n1,Rome\n2,"Paris\n3,Oslo\n4,"Bern"\n', "line 3: a cell opens a quote"),
        ("x y z\n1 2 3\n4 5\n6 7 8\n9 1 2\n", r"line 3 .* write NA"),
        (gzip.compress(b"x,y\n" + b"1,2\n" * 99, mtime=0)[:-9], "damaged or cut short"),
        (b"PK\3\4" + bytes(40), "damaged or cut short"),
        (b"PAR1\x15" + bytes(40), "can't be read as Parquet"),
        (b"\xd0\xcf\x11\xe0" + bytes(40), "can't be read as a workbook"),
        (bytes(range(256)) * 9, "binary data"),
        (b"$FL2@(#) IBM SPSS STATISTICS" + bytes(99), "an SPSS file. Export it as CSV or Parquet"),
        (b"<stata_dta><header><release>118" + bytes(99), "a Stata file"),
        (b"r\2\1\0\2\0" + bytes(99), "a Stata file"),
        (bytes(12) + b"\xc2\xea\x81\x60" + bytes(99), "a SAS file"),
        (b"HEADER RECORD*******LIBRARY HEADER RECORD!!!!!!!000", "a SAS file"),
        ('[{"x": 1}]', "looks like JSON"),
        ("<!DOCTYPE html><p>Not found", "looks like HTML"),
        pytest.param("x" * (1 << 24), "line over the limit", id="long line"),
        pytest.param("1," * 100_000 + "1\n", "the limit is 100,000", id="many columns"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_a_wrong_encoding_names_the_option(read):
    with pytest.raises(ValueError, match="the encoding argument"):
        read("x,city\n1,Köln\n".encode("cp1252"), encoding="utf-8")


@pytest.mark.parametrize(
    "options",
    [
        {"delimiter": "ab"},
        {"encoding": "hex"},
        {"decimal": ";"},
        {"date_order": "ymd"},
        {"skip_lines": "3-2"},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=repr(*options.values())):
        ReadOptions(**options)


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.csv"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(IsADirectoryError, match="is a folder"):
        read_table(tmp_path)


def test_columns_are_found_by_name_or_position(read):
    table = read("Body Mass,1,kind\n3750,5,a\n3800,7,b\n", header=True)
    assert table.column(" body  mass ").name == "Body Mass"
    assert (table.column("1").name, table.column(1).name) == ("1", "Body Mass")
    assert table.column("3").name == "kind"
    with pytest.raises(ValueError, match=r'no column "body_mass"\. Closest: "Body Mass"'):
        table.column("body_mass")
    with pytest.raises(ValueError, match="from 1 to 3"):
        table.column(0)


@pytest.mark.parametrize("separator", "\t,;")
def test_stray_quotes_never_swallow_rows(read, separator):
    content = '1 "big 2\n2 b 3\n3 12" 4\n4 c 5\n'.replace(" ", separator)
    with pytest.raises(ValueError, match="line 1: a quote opens"):
        read(content)
    with pytest.raises(ValueError, match="line 3: a quote opens"):
        read(f"x{separator}y{separator}z\n0{separator}a{separator}1\n" + content)


def test_a_quoted_address_may_have_commas_on_each_line(read):
    assert len(read('n,address\n1,"1 Main St\nSalem, OR"\n2,"2 Oak St\nTroy, NY"\n')) == 2


@pytest.mark.parametrize(
    "comments", ["# Contact: Jo Doe\n#\n", "# Contact: Jo Doe\n", "# by: a b c\n", "# a b c d\n#\n"]
)
def test_a_comment_of_the_right_length_is_no_header(read, comments):
    table = read(comments + "2001 3.5 1 10.2\n2002 3.7 0 11.9\n2003 3.1 1 9.5\n")
    assert (table.has_header, len(table), len(table.columns)) == (False, 3, 4)


@pytest.mark.parametrize("types", ["c\td\td", "continuous\tdiscrete\tyes no"])
@pytest.mark.parametrize("roles", ["\tmeta\tclass", "\t\t"])
def test_oranges_rows_of_types_and_roles_are_no_data(read, types, roles):
    table = read(f"size\tcode\tbuy\n{types}\n{roles}\n" + "1.5\t1\tyes\n2.5\t2\tno\n" * 3)
    assert (table.names, len(table)) == (["size", "code", "buy"], 6)
    assert [column.kind for column in table.columns] == [None, "category", "category"]


def test_data_of_oranges_letters_is_data(read):
    assert len(read("cap\tgill\n" + "c\td\ns\tt\nd\tc\n" * 3)) == 9


@pytest.mark.parametrize(
    ("skip", "content"),
    [(2, "p,q\n7,7\nx,y\n1,2\n"), ("2-3", "x,y\n7,7\n8,8\n1,2\n"), ([1, 3], '"\nx,y\n7,7\n1,2\n')],
)
def test_lines_can_be_skipped(read, skip, content):
    with warnings.catch_warnings(action="error"):
        table = read(content, skip_lines=skip)
    assert (table.names, rows(table)) == (["x", "y"], [["1", "2"]])


def test_a_title_between_blocks_is_skipped(read):
    block = "site,x,y\na,1,2\nb,3,4\n"
    table = read(f"{block}Second site,,\n{block}")
    assert len(table) == 4
    assert any("title between blocks: line 4" in note for note in table.notes)


def test_a_last_row_that_happens_to_be_the_sums_is_data(read):
    assert len(read("fever,cough\n0,0\n1,0\n0,0\n0,1\n0,0\n1,1\n")) == 6


def test_a_zip_that_python_cannot_unpack_is_explained(read):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("table.csv", "x,y\n1,2\n")
        archive.infolist()[0].compress_type = 9
    with pytest.raises(ValueError, match=r"Deflate64\. Unpack it"):
        read(buffer.getvalue())


def test_parquet_that_is_damaged_anywhere_is_refused_in_a_sentence(read):
    whole = pd.DataFrame({"x": range(50), "kind": ["ant", "bee"] * 25}).to_parquet()
    refusals = []
    for start in range(5, len(whole), len(whole) // 40):
        try:
            read(whole[:start] + b"\xff" * 24 + whole[start + 24 :])
        except ValueError as error:
            refusals.append(str(error))
    assert len(refusals) > 10
    assert all("may be damaged" in message and "\n" not in message for message in refusals)


@pytest.mark.parametrize("separator", ",;|\t")
@pytest.mark.parametrize(
    ("above", "below"),
    [("when,phone,y\n", ""), ("Calls\nwhen,phone,y\n", "Made today\n"), ("", "")],
)
def test_a_regular_delimiter_is_never_passed_over_for_spaces(read, separator, above, below):
    data = [[f"2024-01-01 10:{i:02}:00", f"020 7946 00{i:02}", str(i % 2)] for i in range(40)]
    content = above + "".join(",".join(row) + "\n" for row in data) + below
    table = read(content.replace(",", separator))
    assert rows(table) == data
    expected = Expected(table.names, "", table.has_header, table.dialect, {table.names[0]}, {})
    assert rows(read(content.replace(",", separator), expected=expected))[:40] == data


def test_two_spaces_in_a_cell_do_not_split_tabbed_text(read):
    data = [[f"Region {i}", "See notes for:  Gross product", str(i), "7"] for i in range(9)]
    lines = [["Area", "Notes", "2019", "2020"], *data, ["Office of statistics, all rights kept"]]
    table = read("".join("\t".join(line) + "\n" for line in lines), "table.xls")
    assert (table.names, rows(table)) == (lines[0], data)


def test_a_tab_among_aligned_numbers_is_white_space(read):
    table = read('18.0   8   307.0\t"big car"\n9.0    4   97.00\t"small car"\n' * 3)
    assert rows(table)[1] == ["9.0", "4", "97.00", "small car"]


@pytest.mark.parametrize(
    "second",
    [
        ",,Response,Response",
        ",,Open-Ended Response,Other",
        'Who are you?,How old?,Why so?,Rate it\n"{""ImportId"":""a""}",'
        '"{""ImportId"":""b"",""timeZone"":""Z""}","{""ImportId"":""c""}","{""ImportId"":""d""}"',
    ],
)
@pytest.mark.parametrize(
    "answers", ["7,31,yes,4\n8,45,no,2\n", "r1,old,yes,good\nr2,young,no,bad\n"]
)
def test_a_survey_export_is_named_by_its_first_line(read, second, answers):
    table = read(f"id,age,Q1,Q2\n{second}\n{answers * 4}")
    assert (table.names, len(table)) == (["id", "age", "Q1", "Q2"], 8)


@pytest.mark.parametrize("gap", ["", "\n"])
@pytest.mark.parametrize("n_rows", [6, 40])
def test_prose_above_fixed_width_columns_is_not_cut_into_names(read, gap, n_rows):
    prose = (
        "These data are from a survey of the town.\nIt was made in May by a few of us\n"
        "and is as we got it, so do not\nrely on it too much.\nAsk us for more\n"
    )
    lines = [f"{'Old Town' if i % 3 else 'Port':12}{i + 8:5}{i * 1.5:9}\n" for i in range(n_rows)]
    table = read(f"{prose}{gap}{'place':12}{'age':>5}{'mass':>9}\n" + "".join(lines))
    assert (table.names, len(table)) == (["place", "age", "mass"], n_rows)


@pytest.mark.parametrize("padding", ["", ";"])
@pytest.mark.parametrize("first", ["4,5", "ant"])
def test_a_rule_and_a_source_below_the_data_are_no_rows(read, first, padding):
    table = read("x;y\n" + f"{first};8\n" * 5 + f"__________{padding}\nSource: office{padding}\n")
    assert rows(table) == [[first, "8"]] * 5
