"""Each example runs, draws, and prints what the guide says that it prints."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs" / "guide.md").read_text(encoding="utf-8")
SEARCH = ROOT / "examples" / "semantic_search.py"
LESSONS = sorted(set(SEARCH.parent.glob("*.py")) - {SEARCH})


def test_semantic_search_finds_filters_and_serves_the_edited_passage(capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", [SEARCH.name])
    runpy.run_path(str(SEARCH))
    nearest, billing, served = re.split(r".*:\n", capsys.readouterr().out)[1:]
    assert "Reset a forgotten password" in nearest.splitlines()[0]
    assert sorted(re.findall(r"\d{4}", billing)) == ["2003", "2004", "2010"]
    assert re.fullmatch(r".* 1001  Forgot your password.*\n", served)


@pytest.mark.parametrize("script", LESSONS, ids=lambda p: p.name)
def test_an_example_prints_and_draws_what_the_guide_shows(script, capsys, monkeypatch):
    plt.switch_backend("Agg")
    monkeypatch.setattr(plt, "show", lambda: None)
    runpy.run_path(str(script))
    figures = plt.get_figlabels()
    plt.close("all")

    shown = re.search(rf"\$ python examples/{script.name}\n(.*?)```", GUIDE, re.DOTALL)
    assert capsys.readouterr().out.split() == shown[1].split()
    assert figures
    for name in figures:
        assert f"(images/{name}.png)" in GUIDE
        assert (ROOT / "docs" / "images" / f"{name}.png").exists()
