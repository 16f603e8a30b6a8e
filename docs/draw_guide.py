"""Run the examples, and save their figures as the guide's pictures: python docs/draw_guide.py."""

import runpy
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

DOCS = Path(__file__).parent

plt.switch_backend("Agg")
warnings.filterwarnings("ignore", "FigureCanvasAgg is non-interactive")
for script in sorted(DOCS.with_name("examples").glob("*.py")):
    runpy.run_path(str(script))
for name in plt.get_figlabels():
    path = DOCS / "images" / f"{name}.png"
    plt.figure(name).savefig(path, dpi=85)
    small = Image.open(path).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE)
    small.save(path, optimize=True)
