"""One table, saved in the many ways that people save it, always reads the same."""

import bz2
import gzip
import io
import lzma
import zipfile

import pandas as pd
import pytest

NAMES = ["length", "mass", "city", "kind"]
ROWS = [
    ["5.1", "3750", "New York", "a"],
    ["4.95", "380", "Rome", "b"],
    ["-4.7", "3250", "Rome", "a"],
    ["14.6", "45", "New York", "b"],
    ["5.25", "3450", "Oslo", "a"],
    ["0.4", "3650", "Rome", "b"],
]
FRAME = pd.DataFrame(ROWS, columns=NAMES)


def rows(table):
    return [list(row) for row in zip(*(column.text for column in table.columns), strict=True)]


def joined(separator=",", end="\n", rows=(NAMES, *ROWS), cell="{}"):
    return "".join(separator.join(map(cell.format, row)) + end for row in rows)


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("table.csv", content)
        archive.writestr("__MACOSX/._table.csv", b"\0\5")
    return buffer.getvalue()


CLEAN = joined()
HEAD, BODY = joined(rows=[NAMES]), joined(rows=ROWS)
FORMS = {
    "commas": CLEAN,
    "semicolons": joined(";"),
    "tabs": joined("\t"),
    "bars": joined("|"),
    "comma and space": joined(", "),
    "spaces around": joined(" ; "),
    "quoted": joined(cell='"{}"'),
    "quoted after a space": joined(", ", cell='"{}"'),
    "quoted, with spaces after": joined(" ,", cell='"{}"'),
    "quoted, with spaces between": joined(" ", cell='"{}"'),
    "whole lines quoted": "".join(
        f'"{line}"\n' for line in joined(";", cell='""{}""').splitlines()
    ),
    "crlf": joined(end="\r\n"),
    "cr": joined(end="\r"),
    "doubled cr": joined(end="\r\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 3),
    "no last line end": CLEAN.rstrip(),
    "dos end mark": CLEAN + "\x1a",
    "blank lines": "\n\n" + joined(end="\n  \n"),
    "rows of separators": HEAD + ",,,\n" + BODY + ",,,\n,,,\n",
    "trailing separator": joined(end=",\n"),
    "trailing separator in the header": HEAD.replace("\n", ",\n") + BODY,
    "trailing separator in the rows": HEAD + BODY.replace("\n", ",\n"),
    "leading separator": "".join("," + line for line in CLEAN.splitlines(True)),
    "doubled tabs": joined("\t").replace("\tRome", "\t\tRome"),
    "left aligned": joined("", cell="{:12}"),
    "right aligned": joined("", cell="{:>12}"),
    "aligned under a title": "Survey of 2024\n\n" + joined("", cell="{:12}") + "(6 rows)\n",
    "printed by pandas": FRAME.to_string(index=False),
    "markdown": "|" + joined(" | ", " |\n", [NAMES, [":---"] * 4, *ROWS]).replace("\n", "\n|"),
    "psql": joined(" | ", rows=[NAMES]) + "----+----+---\n" + joined(" | ", rows=ROWS) + "(6 rows)",
    "code fence": f"```csv\n{CLEAN}```\n",
    "sep line": "sep=;\n" + joined(";"),
    "sep line for an unusual separator": "sep=^\n" + joined("^"),
    "title": "Survey\n\n" + CLEAN,
    "title with commas": "Survey of birds, fish, cats, dogs, and others\n" + CLEAN,
    "title as wide as the table": "Birds, fish, cats, dogs\n\n" + CLEAN,
    "padded title": "Survey,,,\n,,,\n" + CLEAN,
    "export details": "Exported,2024-01-31\nRows,6\nBy,Ann\n\n" + CLEAN,
    "comments": "# one, two, three, four\n# five\n" + CLEAN + "# end\n",
    "header in a comment": "# made today\n# " + CLEAN,
    "header in a comment, spaces": "# " + joined(" ", cell="{}").replace("New York", '"New York"'),
    "group row": "size,,where,\n" + CLEAN,
    "repeated group row": "size,size,other,other\n" + CLEAN,
    "names merged over two rows": "size,,city,kind\nlength,mass,,\n" + BODY,
    "units row": HEAD + "cm,g,,\n" + BODY,
    "units in brackets": HEAD + "[cm],[cm],[-],[-]\n" + BODY,
    "units row of dashes": HEAD + "-,-,,\n" + BODY,
    "repeated header": HEAD + joined(rows=ROWS[:4]) + "\ufeff" + HEAD + joined(rows=ROWS[4:]),
    "totals": CLEAN + ",,,\n25.6,14525,Total,\n",
    "unlabelled totals": CLEAN + "25.6,14525,,\n",
    "footnotes": CLEAN + "\nSource: the survey,,,\nMasses are in grams\n",
    "decimal commas": joined(";").replace(".", ","),
    "quoted decimal commas": joined(cell='"{}"').replace(".", ","),
    "decimal commas and tabs": joined("\t").replace(".", ","),
    "thousands commas": CLEAN.replace(",3750", ',"3,750"').replace(",3250", ',"3,250"'),
    "thousands points": joined(";").replace(".", ",").replace(";3750", ";3.750"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": joined("\t").encode("utf-16"),
    "utf-16 with no mark": CLEAN.encode("utf-16-le"),
    "big-endian utf-16 with no mark": CLEAN.encode("utf-16-be"),
    "padded with zero bytes": CLEAN.replace("Rome", "Rome\0\0\0\0"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(CLEAN),
}


def assert_is_the_table(table):
    length, mass, city, kind = table.columns
    assert length.numbers().values.tolist() == [float(row[0]) for row in ROWS]
    assert mass.numbers().values.tolist() == [float(row[1]) for row in ROWS]
    assert city.text.tolist() == [row[2] for row in ROWS]
    assert kind.text.tolist() == [row[3] for row in ROWS]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same(read, form):
    table = read(FORMS[form])
    assert table.names == NAMES
    assert_is_the_table(table)


@pytest.mark.parametrize(
    "content",
    [
        BODY,
        "Survey\n" + BODY,
        "6\n" + BODY,
        "Survey,,,\n" + BODY,
        joined(";", rows=ROWS).replace(".", ","),
        joined("", rows=ROWS, cell="{:>10}"),
    ],
)
def test_forms_without_a_header_keep_their_first_row(read, content):
    table = read(content)
    assert table.names == ["column1", "column2", "column3", "column4"]
    assert not table.has_header
    assert_is_the_table(table)


def test_notes_say_how_the_file_was_read(read):
    table = read("Survey\n" + joined(";").replace(".", ",") + "Total;14525;;\n")
    assert table.notes == [
        "Read table.csv as utf-8 text, separated by semicolons.",
        'Skipped above the data: line 1 ("Survey").',
        "Line 2 names the columns.",
        "Numbers have a decimal comma.",
        'Skipped below the data: line 9 ("Total 14525").',
    ]


@pytest.mark.parametrize(
    ("encoding", "city"),
    [
        ("utf-8", "Köln \u2212 Fuë Sönâ 👩"),
        ("utf-16", "北京"),
        ("cp1252", "São Paulo"),
        ("gb18030", "北京市海淀区"),
    ],
)
def test_usual_encodings_are_recognised(read, encoding, city):
    table = read(CLEAN.replace("Rome", city).encode(encoding))
    assert rows(table)[1][2] == city


def test_an_encoding_is_recognised_from_late_in_the_file(read):
    table = read((HEAD + BODY * 3000 + "1.5,20,Düsseldorf,a\n").encode("cp1252"))
    assert table.column("city").text[-1] == "Düsseldorf"


def test_options_override_what_would_be_found(read):
    content = "1:2:Москва\n3:4:Омск\n".encode("cp1251")
    table = read(content, encoding="cp1251", delimiter=":", header=True)
    assert table.names == ["1", "2", "Москва"]
    assert rows(read(CLEAN, header=False))[0] == NAMES


@pytest.mark.parametrize(
    ("encoding", "cities"),
    [
        ("cp1252", "Zürich Besançon Málaga Köln"),
        ("cp1251", "Москва Казань Новосибирск Екатеринбург"),
        ("cp1250", "Łódź Kraków Gdańsk Wrocław Świnoujście"),
        ("euc-kr", "서울특별시 부산광역시 인천광역시 경기도"),
        ("gb18030", "北京市 上海市 广州市 深圳市"),
        ("shift_jis", "さいたま市 東京都 大阪府 つくば市"),
        ("utf-16", "Köln Oslo"),
    ],
)
def test_text_that_is_not_utf_8_is_read_and_a_word_of_it_is_shown(read, encoding, cities):
    cells = cities.split() * 10
    content = "n,city\n" + "".join(f"{i},{city}\n" for i, city in enumerate(cells))
    table = read(content.encode(encoding))
    assert table.column("city").text.tolist() == cells
    assert table.notes[0].endswith(f'If "{cells[0]}" is garbled, give --encoding.')
