"""Our quick way to save a figure gives what Matplotlib's own way does."""

import io
import re
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from fontTools import subset
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from helpers import require
from scalestudy.render import pdf_fonts, style

KINDS = ("pdf", "svg", "png")


def every_mark(label="Efficiency"):
    figure = Figure(figsize=(3.3, 2.6), layout="constrained")
    FigureCanvasAgg(figure)
    axes = figure.subplots()
    xs = [1, 2, 4, 8]
    line = axes.errorbar(xs, [1, 2, 3, 9], [0.2, 0.3, 0.5, 1], capsize=2, **style.curve(0))
    axes.fill_between(xs, [0, 1, 2, 3], [2, 3, 4, 12], alpha=0.2)
    axes.scatter([3, 5], [4, 1], s=[20, 90])
    bars = axes.bar([6, 7], [2, 3], **style.bar(1))
    axes.axhline(1, **style.IDEAL_LINE)
    axes.annotate("here", (4, 3), (2, 5), arrowprops={"arrowstyle": "->", "color": "black"})
    axes.set(xlabel="Cores", ylabel=label, ylim=(0, 6))  # which clips the curve and its band
    style.legend_below(figure, {"A curve": line, "Bars": bars}, "A caption\nof two lines")
    return figure


def shades():
    figure = Figure(figsize=(3.3, 2.6), layout="constrained")
    FigureCanvasAgg(figure)
    figure.colorbar(figure.subplots().pcolormesh([[1, 2], [3, 4]], cmap="Blues"))
    return figure


@pytest.fixture(scope="module", params=[every_mark, shades])
def saved(request, tmp_path_factory):
    """The folder with ours.* and theirs.*"""
    folder = tmp_path_factory.mktemp("figures")
    with style.paper_style():
        style.save(request.param(), folder / "ours", for_the_report=False)
        settings = dict(matplotlib.rcParams)
    with matplotlib.rc_context(settings):  # and none of our shortcuts
        figure = request.param()
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
        for axes in figure.axes:
            axes.set_position([round(end, 5) for end in axes.get_position().bounds])
        for kind in KINDS:
            figure.savefig(folder / f"theirs.{kind}", dpi=300)
    return folder


def pixels(file):
    with Image.open(file) as image:
        return np.asarray(image.convert("RGB")).astype(int)


def test_the_png_has_the_same_pixels_at_300_dpi(saved):
    assert np.array_equal(pixels(saved / "ours.png"), pixels(saved / "theirs.png"))
    with Image.open(saved / "ours.png") as image:
        assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)


def test_the_pdf_looks_the_same(saved):
    require(shutil.which("pdftoppm"), "needs pdftoppm")
    ours, theirs = (
        pixels(io.BytesIO(subprocess.check_output(["pdftoppm", "-r", "72", "-png", saved / name])))
        for name in ("ours.pdf", "theirs.pdf")
    )
    # Text can lie a fraction of a point off, since it is placed as in the PNG.
    assert (abs(ours - theirs).max(axis=2) > 128).mean() < 0.01


def test_the_svg_has_the_same_shapes_and_words_in_the_same_places(saved):
    def places(name):
        text = (saved / name).read_text()
        found = re.findall(r'\s(?:d|x|y|width|height)="([^"]*)"|translate\(([^)]*)\)', text)
        numbers = re.findall(r"-?\d+\.?\d*", " ".join(map("".join, found)))
        return list(map(float, numbers)), re.findall("<!-- (.*?) -->", text)

    (ours, our_words), (theirs, their_words) = places("ours.svg"), places("theirs.svg")
    assert our_words == their_words != []
    assert ours == pytest.approx(theirs, abs=1)


def save_labelled(label, stem):
    with style.paper_style():
        style.save(every_mark(label), Path(stem))


def test_a_figure_does_not_depend_on_those_before_it(tmp_path):
    for label in ("Größe in µs", "Other words", "Efficiency"):
        save_labelled(label, tmp_path / "last")
    code = f"import runpy; runpy.run_path({__file__!r})['save_labelled']('Efficiency', 'first')"
    code = f"import sys; sys.path[:] = {sys.path!r}; {code}"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    for kind in KINDS:
        assert (tmp_path / f"first.{kind}").read_bytes() == (tmp_path / f"last.{kind}").read_bytes()


def test_the_font_is_cut_once_and_again_only_for_rare_letters(tmp_path, monkeypatch):
    require(shutil.which("pdftotext"), "needs pdftotext")
    cuts, cut = [], subset.Subsetter.subset
    monkeypatch.setattr(subset.Subsetter, "subset", lambda *given: cuts.append(cut(*given)))
    pdf_fonts._cut.cache_clear()
    for label, count in (("Efficiency", 1), ("Speedup (weak)", 1), ("Größe in µs", 2)):
        save_labelled(label, tmp_path / "a")
        assert len(cuts) == count
        assert label in subprocess.check_output(["pdftotext", tmp_path / "a.pdf", "-"], text=True)
