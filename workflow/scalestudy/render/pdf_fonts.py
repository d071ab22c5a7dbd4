"""The fonts that PDF figures embed, cut from the whole font once for all figures.

Matplotlib cuts DejaVu Sans down to each figure's letters anew, which takes longer than drawing the
figure, and has no setting for that. So we replace the private function that does it. Ours keeps all
of ASCII, so that most figures share one result, which depends on no figure drawn before.
"""

import io
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

from fontTools import subset  # type: ignore[import-untyped]
from fontTools.ttLib import TTFont  # type: ignore[import-untyped]
from matplotlib.backends import _backend_pdf_ps
from matplotlib.font_manager import get_font

_upstream: Any = _backend_pdf_ps
_COMMON = [
    *range(0x20, 0x7F),
    *map(ord, "\N{NO-BREAK SPACE}\N{MULTIPLICATION SIGN}\N{MINUS SIGN}…"),
]
_LIGATURES = range(0xFB00, 0xFB05)  # as in "efficiency"
# A PDF places each glyph itself, so it needs none of the tables that lay text out.
_UNUSED_TABLES = ["FFTM", "GDEF", "GPOS", "GSUB", "MATH"]


@contextmanager
def reused() -> Iterator[None]:
    if not hasattr(_upstream, "SubsetResults"):  # before 3.11, the function has another contract
        yield
        return
    original, _upstream.get_glyphs_subset = _upstream.get_glyphs_subset, _font_with
    try:
        yield
    finally:
        _upstream.get_glyphs_subset = original


def _font_with(file: Any, glyphs: Iterable[int]) -> AbstractContextManager[Any]:
    whole = get_font(file)
    common = map(whole.get_char_index, [*_COMMON, *_LIGATURES])
    data, new_indices = _cut(file, frozenset([*common, *glyphs]))
    font = TTFont(io.BytesIO(data), recalcTimestamp=False)
    return nullcontext(_upstream.SubsetResults(font, new_indices))


@cache
def _cut(file: Any, glyphs: frozenset[int]) -> tuple[bytes, dict[int, int]]:
    options = subset.Options(glyph_names=True, recommended_glyphs=True, font_number=file.face_index)
    options.drop_tables += _UNUSED_TABLES
    subsetter, data = subset.Subsetter(options), io.BytesIO()
    subsetter.populate(gids=glyphs)
    with subset.load_font(file, options) as font:
        subsetter.subset(font)
        font.save(data)
    return data.getvalue(), subsetter.glyph_index_map
