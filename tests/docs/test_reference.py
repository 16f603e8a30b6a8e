import importlib
import pkgutil
import re
from pathlib import Path

import pytest

import nearkin

PAGE = (Path(__file__).parents[2] / "docs" / "reference.md").read_text(encoding="utf-8")
PRIVATE = {"base", "cli", "tables"}
PACKAGES = {each.name for each in pkgutil.iter_modules(nearkin.__path__) if each.ispkg} - PRIVATE


@pytest.mark.parametrize("path", ["nearkin", *(f"nearkin.{name}" for name in sorted(PACKAGES))])
def test_the_reference_lists_exactly_the_public_names(path):
    module = importlib.import_module(path)
    listings = re.findall(rf"<!-- {re.escape(path)} .*?<!-- end -->", PAGE, re.DOTALL)
    listed = re.findall(r"^- \*\*`(\w+)`", "".join(listings), re.MULTILINE)
    at_the_top = [] if module is nearkin else [getattr(nearkin, name) for name in nearkin.__all__]
    own = [name for name in module.__all__ if getattr(module, name) not in at_the_top]
    assert sorted(listed) == sorted(own)
