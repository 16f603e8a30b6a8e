"""The page as a real browser lays it out."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from nearkin.report import write_report

BROWSER = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
WIDTHS = [320, 800, 1280]
# The page allows no scripts, so one outside it measures it in a frame of each width.
MEASURE = """<pre></pre><script>onload = () => {
  const found = [...document.querySelectorAll("iframe")].map(frame => {
    const page = frame.contentDocument, width = page.documentElement.clientWidth;
    const over = [...page.querySelectorAll("body, body *")].filter(each =>
      each.getBoundingClientRect().right > width + 1 || each.scrollWidth > each.clientWidth + 1);
    const drawn = [...page.images].filter(image => image.naturalWidth).length;
    return [over.map(each => each.tagName + ": " + each.textContent.slice(0, 40)), drawn];
  });
  document.querySelector("pre").textContent = JSON.stringify(found);
}</script>"""


@pytest.mark.skipif(BROWSER is None and not os.environ.get("CI"), reason="there is no Chromium")
def test_nothing_overflows_from_a_phone_to_a_desktop(awkward_model, tmp_path):
    assert BROWSER, "CI must test the report, so it needs Chromium."
    write_report(awkward_model, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    frames = [f'<iframe width="{width}" srcdoc="{html.escape(page)}"></iframe>' for width in WIDTHS]
    outer = tmp_path / "frames.html"
    outer.write_text(f'<!doctype html><meta charset="utf-8">{MEASURE}{"".join(frames)}', "utf-8")
    command = [
        *(BROWSER, "--headless", "--no-sandbox", "--disable-gpu", "--hide-scrollbars"),
        *("--disable-background-networking", f"--user-data-dir={tmp_path / 'profile'}"),
        *("--dump-dom", outer.as_uri()),
    ]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120).stdout
    found = json.loads(html.unescape(re.search("<pre>(.*?)</pre>", shown)[1]))
    assert found == [[[], page.count("<img")]] * len(WIDTHS)
