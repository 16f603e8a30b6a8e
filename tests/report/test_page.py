import base64
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from nearkin.model import load, train
from nearkin.report import write_report

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"
QUICK = {"p": 2, "scaler": "standard", "folds": 2}


class Page(HTMLParser):
    def __init__(self, model, path):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        write_report(model, path)
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    def pictures(self):
        """Return the text in each picture, failing on any that is not embedded, well-formed SVG."""
        encoded = [each.split("data:image/svg+xml;base64,")[1] for each in self.addresses]
        return ["".join(ElementTree.fromstring(base64.b64decode(e)).itertext()) for e in encoded]


def test_page_of_a_classifier_has_every_part(tmp_path):
    model = train(PENGUINS, "species", **QUICK)
    page = Page(model, tmp_path / "report.html")
    for text in (f"{model.summary['score']:.3f}", "0.442", "one-hot", "The 5 nearest"):
        assert text in page.text
    parts = ["far better", "Gains", "Calibration", "What matters", "misses", "Examples", "Method"]
    assert sorted(parts, key=page.text.index) == parts
    assert "How the table was read" in page.text.split("Method")[1]
    gains, calibration, confusion, curve, roc = page.pictures()
    assert "a random choice" in gains
    assert "predicted probability" in calibration
    assert "true class" in confusion
    assert "Gentoo: AUC" in roc
    assert "epanechnikov" in curve


def test_page_of_a_loaded_regressor_is_that_of_the_trained_one(tmp_path):
    model = train(PENGUINS, "body_mass_g", k=3, select=False, **QUICK)
    model.save(tmp_path / "model.kin")
    page = Page(model, tmp_path / "first.html")
    write_report(load(tmp_path / "model.kin"), tmp_path / "second.html")
    assert (tmp_path / "first.html").read_bytes() == (tmp_path / "second.html").read_bytes()
    assert "RMSE" in page.text
    assert len(page.pictures()) == 2
    assert "Higher values raise the prediction" in page.text
    assert page.text.index("The worst misses") < page.text.index("What matters")


def test_text_from_the_table_stays_text(tmp_path):
    markup, formula = "<script>x()</script>", "_$\\bad{$ 好\x07"
    x = np.random.default_rng(0).random(40)
    table = pd.DataFrame({"{{ 7 * 7 }}": x, "<i>y": np.where(x < 0.5, markup, formula)})
    page = Page(train(table, k=3, **QUICK), tmp_path / "report.html")
    assert not page.tags & {"script", "i"}
    assert markup in page.text
    assert "{{ 7 * 7 }}" in page.text
    assert markup in page.pictures()[2]
    assert "_$\\bad{$ 好" in page.pictures()[2]


def test_caveat_and_warnings_come_before_the_curves(tmp_path):
    model = train(PENGUINS, "species", k=3, select=False, **QUICK)
    caveat, warning = "The rows are in date order.", "Some cells were lost."
    model._state.summary.update(caveat=caveat, notes=[caveat, warning], warnings=[warning])
    text = Page(model, tmp_path / "report.html").text
    assert text.count(caveat) == 1
    assert text.index(caveat) < text.index("Baseline") < text.index(warning) < text.index("Gains")
