"""The manual's examples run, and print what their pages show.

A page's ``console``, ``python`` and ``pycon`` blocks run in order, in one folder and namespace.
``...`` stands for output that is left out. Blocks in other languages are not run, nor is one that
follows ``<!-- not run: REASON -->``. After ``<!-- numbers vary: REASON -->``, only words count.
"""

import doctest
import io
import re
import runpy
import shlex
import shutil
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import pytest

from nearkin.cli import main

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(
    r"(?:<!-- ([\w ]+): [^\n]+ -->\n)?^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE
)
NUMBER = r"((?<![\w.-])[-+]?\d+(?:,\d{3}(?!\d))*(?:\.\d+)?)"
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE

# These use the model that the README trains, so they share its folder, and it is trained once.
CHURN = ["README.md", "docs/tutorial.md", "docs/tasks/churn.md", "docs/tasks/dask.md"]
# A learned distance differs a little between kinds of CPU.
LEARNED = {*CHURN, "docs/tasks/prices.md"}
OTHERWISE = ["docs/guide.md"]  # tests/examples holds it to its scripts.
PAGES = sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob("docs/**/*.md"))


def blocks(page):
    found = BLOCK.findall((ROOT / page).read_text(encoding="utf-8"))
    runs = ("console", "python", "pycon")
    return [
        (language, text, mark == "numbers vary")
        for mark, language, text in found
        if language in runs and mark != "not run"
    ]


def is_close(shown, printed):
    """Say whether outputs have the same words, and numbers within 5%, 0.01 or two last digits."""
    parts = re.split(NUMBER, re.sub(r"\s*\.\.\.\s*", "...", " ".join(shown.split())))
    words = [".*?".join(map(re.escape, re.split(r"\.{3,}", text))) for text in parts[::2]]
    match = re.fullmatch(NUMBER.join(words), " ".join(printed.split()))
    if match is None:
        return False
    for want, got in zip(parts[1::2], match.groups(), strict=True):
        last_digit = 10.0 ** -len(want.partition(".")[2])
        want, got = (float(number.replace(",", "")) for number in (want, got))
        if got != pytest.approx(want, rel=0.05, abs=max(2 * last_digit, 0.01)):
            return False
    return True


class Checker(doctest.OutputChecker):
    def __init__(self, is_learned):
        self.is_learned = is_learned

    def check_output(self, want, got, optionflags):
        is_same = super().check_output(want, got, optionflags)
        return is_same or (self.is_learned and is_close(want, got))


def run_command(command):
    """Return what a command puts on the screen."""
    screen = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="", write_through=True)
    with redirect_stdout(screen), redirect_stderr(screen):
        match shlex.split(command):
            case ["nearkin", *arguments]:
                with pytest.raises(SystemExit) as exit:
                    main(arguments)
                assert exit.value.code == 0, screen.buffer.getvalue().decode()
            case ["python", *arguments]:
                with mock.patch("sys.argv", arguments):
                    runpy.run_path(arguments[0])
            case ["head", count, path]:
                print(*Path(path).read_text("utf-8").splitlines()[: -int(count)], sep="\n")
            case _:
                pytest.fail(f"This test can't run {command!r}.")
    return screen.buffer.getvalue().decode()


def run_page(page, outputs):
    checker, names = Checker(page in LEARNED), {}
    for language, text, varies in blocks(page):
        if language == "python":
            exec(compile(text, page, "exec"), names)
        elif language == "pycon":
            test, report = doctest.DocTestParser().get_doctest(text, names, page, page, 0), []
            runner = doctest.DocTestRunner(checker, verbose=False, optionflags=FLAGS)
            runner.run(test, out=report.append, clear_globs=False)
            assert not report, "".join(report)
            names = test.globs
        else:
            for entry in re.split(r"^\$ ", text.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
                command, _, shown = entry.partition("\n")
                if command not in outputs:
                    outputs[command] = run_command(command)
                printed, shown = outputs[command], re.sub(NUMBER, "...", shown) if varies else shown
                assert checker.check_output(shown, printed, FLAGS), f"$ {command}\n{printed}"


@pytest.mark.parametrize(
    "pages",
    [CHURN, *([page] for page in PAGES if blocks(page) and page not in CHURN + OTHERWISE)],
    ids=lambda pages: pages[0],
)
def test_the_examples_print_what_their_pages_show(pages, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    outputs = {}
    for page in pages:
        run_page(page, outputs)


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        ("Title\nC-1705: Yes, 0.897 and 192,355\nmore", True),
        ("Title\nC-1705: Yes, 0.89123 and 193,001\nmore", True),
        ("Title\nC-1705: Yes, 0.85 and 192,355\nmore", False),
        ("Title\nC-1705: Yes, 0.897 and 202,355\nmore", False),
        ("Title\nC-1706: Yes, 0.897 and 192,355\nmore", False),
        ("Title\nC-1705: No, 0.897 and 192,355\nmore", False),
    ],
)
def test_only_numbers_may_differ_and_only_a_little(printed, expected):
    assert is_close("...\nC-1705: Yes, 0.897 and 192,355\n...\n", printed) is expected
