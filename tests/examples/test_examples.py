"""Each example runs, draws, and prints what the guide says that it prints."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs" / "guide.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.name)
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
