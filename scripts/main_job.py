"""Check an installed nearkin: train, report, predict and link with the command, and search."""

import csv
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import numpy as np

import nearkin

PENGUINS = Path(__file__).resolve().parents[1] / "examples" / "penguins.csv"


def command(*arguments: str | Path) -> None:
    program = shutil.which("nearkin", path=sysconfig.get_path("scripts"))
    assert program, "the command is not installed"
    subprocess.run([program, *arguments], check=True, stdout=subprocess.DEVNULL)


def check_commands(folder: Path) -> None:
    model, report = folder / "model.kin", folder / "report.html"
    command("train", PENGUINS, "--target", "species", "-o", model, "--report", report)
    assert "Gentoo" in report.read_text("utf-8")
    command("predict", model, PENGUINS, "-o", folder / "out.parquet")
    command("inspect", folder / "out.parquet")
    command("predict", model, PENGUINS, "-o", folder / "out.csv")
    with open(folder / "out.csv", encoding="utf-8") as file:
        right = [row["prediction"] == row["species"] for row in csv.DictReader(file)]
    assert len(right) == 344
    assert np.mean(right) > 0.95
    command("link", PENGUINS.with_name("products.csv"), "-o", folder / "links.csv")
    with open(folder / "links.csv", encoding="utf-8") as file:
        assert len({row["entity"] for row in csv.DictReader(file)}) == 10


def check_search() -> None:
    rows, queries = np.split(np.random.default_rng(0).random((5100, 8)), [5000])
    table = np.linalg.norm(queries[:, None] - rows, axis=2)
    for algorithm in ("kd_tree", "ball_tree", "brute"):
        distances, ids = nearkin.Index(rows, algorithm=algorithm).build().query(queries, k=5)
        np.testing.assert_array_equal(ids, np.argsort(table)[:, :5])
        np.testing.assert_allclose(distances, np.sort(table)[:, :5], rtol=1e-14)


def check_stated_recall() -> None:
    random = np.random.default_rng(0)
    points = random.normal(size=(60_500, 12)) @ random.normal(size=(12, 192))
    points += random.normal(size=points.shape)
    rows, queries = np.split(points.astype(np.float32), [60_000])
    index = nearkin.Index(rows, "cosine").build(recall=0.9)
    last = index.query(queries, k=10)[0][:, -1:]
    found = np.mean([index.query([query], k=10, recall=0.9)[0][0] for query in queries] <= last)
    assert 0.88 < found < 1, found


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="Zoë's 北京 [1] ") as name:
        check_commands(Path(name))
    check_search()
    check_stated_recall()
    print(f"nearkin works from {Path(nearkin.__file__).parent}")
