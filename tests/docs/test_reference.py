import importlib
import re
from pathlib import Path

import pytest

import nearkin

PAGE = (Path(__file__).parents[2] / "docs" / "reference.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("path", ["nearkin", *(f"nearkin.{name}" for name in nearkin._PACKAGES)])
def test_the_reference_lists_exactly_the_public_names(path):
    listings = re.findall(rf"<!-- {re.escape(path)} .*?<!-- end -->", PAGE, re.DOTALL)
    listed = re.findall(r"^- \*\*`(\w+)`", "".join(listings), re.MULTILINE)
    assert sorted(listed) == sorted(importlib.import_module(path).__all__)
