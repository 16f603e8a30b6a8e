"""A model and its report hold only what they need, and are no more readable than their table."""

import os
import pickle
import stat
import sys
from pathlib import Path

import numpy as np
import pytest

import nearkin
from nearkin.cli import main
from nearkin.report import write_report

PRIVATE = {
    "email": "user{}@example.org",
    "ssn": "078-05-{:04}",
    "phone": "020 7946 {:04}",
    "user_id": "user{}@example.org",
    "card number": "4000123400{:06}",
}


def saved(model, folder):
    model.save(folder / "model.kin")
    return (folder / "model.kin").read_bytes() + pickle.dumps(model)


def page(model, folder):
    write_report(model, folder / "report.html")
    return (folder / "report.html").read_text("utf-8")


def test_a_model_holds_the_used_columns_the_target_and_a_named_id(quick, blobs, tmp_path):
    table = blobs().assign(
        customer_id=[f"C-{i}" for i in range(200)],
        notes=[f"told us in confidence, for the {i}th time " * 10 for i in range(200)],
        ticket=[f"T{i}-secret" for i in range(200)],
        **{name: list(map(form.format, range(200))) for name, form in PRIVATE.items()},
    )
    model = quick(table, "y")
    assert list(model.explain()["cells"]) == ["a", "b", "y", "customer_id"]
    for cell in "example.org", "confidence", "-secret", "078-05", "7946 0", "40001234":
        assert cell.encode() not in saved(model, tmp_path)
    with pytest.raises(ValueError, match='train with show="notes"'):
        model.explain(columns="notes")
    model = quick(table, "y", show="notes", id="email")
    result = model.explain(id="user7@example.org", columns="notes")
    assert (result["row"], result["cells"]) == (8, {"notes": table.notes[7].strip()})


def test_columns_that_tuning_leaves_out_are_erased(plain, blobs, tmp_path):
    random = np.random.default_rng(0)
    table = blobs(400).assign(salary=random.normal(5e4, 1e4, 400), y=lambda t: t.a > 1)
    table["illness"] = random.choice(["asthma", "diabetes", "Asthma"], 400, p=[0.5, 0.49, 0.01])
    with pytest.warns(UserWarning, match="counts as"):
        model = plain(table, "y", select=True)
    assert model.summary["dropped"] == ["b", "salary", "illness"]
    content = saved(model, tmp_path)
    for cell in b"sthma", b"diabetes", str(table.salary[5]).encode(), table.salary[5].tobytes():
        assert cell not in content


@pytest.mark.parametrize("name", ["email", "ssn", "user_id"])
def test_a_report_calls_rows_by_their_numbers_unless_asked(plain, blobs, tmp_path, name):
    table = blobs().assign(**{name: list(map(PRIVATE[name].format, range(200)))})
    mark = PRIVATE[name][-8:] if "@" in PRIVATE[name] else "078-05"
    assert mark not in page(plain(table, "y"), tmp_path)
    if name == "email":
        assert mark in page(plain(table, "y", id=name), tmp_path)


def test_the_report_of_an_older_model_hides_its_addresses_too(tmp_path):
    model = nearkin.load(Path(__file__).parent / "fixtures" / "version2" / "price.kin")
    assert model.explain(id="u07@example.org")["row"] == 8
    text = page(model, tmp_path)
    assert "example.org" not in text
    assert "This covers only the later periods: 24 of the 48 rows." in text


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o644])
def test_a_file_with_a_tables_rows_is_no_more_readable(blobs, tmp_path, monkeypatch, request, mode):
    monkeypatch.chdir(tmp_path)
    umask = os.umask(0o022)
    request.addfinalizer(lambda: os.umask(umask))
    table = blobs(30).assign(row_id=range(30))
    table.to_csv("open.csv", index=False)
    table.mask(table.index.isin([3])[:, None] & (table.columns == "a")).to_csv("t.csv", index=False)
    Path("t.csv").chmod(mode)
    Path("oof.csv").write_text("an older file")
    for command in (
        "train t.csv --target y -o m.kin --report r.html --predictions oof.csv",
        "fill t.csv -o filled.parquet",
        "outliers t.csv -o odd.csv",
        "similar open.csv t.csv -o pairs.csv",
        "predict m.kin t.csv -o own.csv",
        "predict m.kin open.csv --neighbors 1 -o named.csv",
    ):
        with pytest.raises(SystemExit, match="0"):
            main(command.split())
    nearkin.load("m.kin").save("again.kin")
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()}
    assert modes.pop("open.csv") == 0o644
    assert modes == dict.fromkeys(modes, mode)
    assert len(modes) == 10


@pytest.mark.parametrize("name", ["Telefono", "Telefonnummer", "msisdn", "WhatsApp", "phone_2"])
@pytest.mark.parametrize("form", ["6125{:05}", "612 5{:05}"])
def test_a_telephone_number_is_left_out_under_its_other_names(plain, blobs, name, form, tmp_path):
    numbers = np.random.default_rng(0).permutation(10**5)[:200]
    table = blobs().assign(**{name: list(map(form.format, numbers))})
    model = plain(table, "y", distance="plain")
    assert name in model.summary["dropped"]
    assert table[name][0].encode() not in saved(model, tmp_path)
    assert {d["name"]: d["kind"] for d in model.summary["decisions"]}[name] == "id"
