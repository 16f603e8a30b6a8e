"""The reference is made from the docstrings, so each public name needs one."""

import importlib
import pkgutil
import re
from pathlib import Path

import pytest

import nearkin

ROOT = Path(__file__).parents[2]
PACKAGES = [each.name for each in pkgutil.iter_modules(nearkin.__path__) if each.ispkg]


@pytest.mark.parametrize("path", ["nearkin", *(f"nearkin.{name}" for name in PACKAGES)])
def test_every_public_class_and_function_has_a_docstring_of_its_own(path):
    module = importlib.import_module(path)
    things = {name: getattr(module, name) for name in getattr(module, "__all__", ())}
    assert [name for name, thing in things.items() if callable(thing) and not thing.__doc__] == []


def test_the_pages_that_the_source_cites_exist():
    cited = {
        page
        for pattern in ("src/**/*.py", "core/**/*.[ch]pp", "benchmarks/*.py", "examples/*.py")
        for path in ROOT.glob(pattern)
        for page in re.findall(r"docs/[\w/-]+\.md", path.read_text(encoding="utf-8"))
    }
    assert cited
    assert [page for page in cited if not (ROOT / page).exists()] == []
