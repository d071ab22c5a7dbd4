"""Answers that Matplotlib works out again and again, kept for the next time that it asks.

It measures each text and places each tick many times in one figure, and again in the next. It has
no setting for that, so we wrap its private methods. tests/render/test_saving.py compares the result
with its own, and a version that lacks such a method merely draws more slowly.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

_TEXT_LAYOUTS: dict[Hashable, Any] = {}
_GLYPHS: dict[Hashable, Any] = {}


def of_texts() -> AbstractContextManager[None]:
    """They are kept across figures, so use it only under the settings that all figures share."""

    def layout(original: Callable[..., Any], text: Any, renderer: object) -> Any:
        if text.get_wrap() or not isinstance(renderer, RendererAgg):
            return original(text, renderer)
        look = (
            *(text.get_text(), hash(text.get_fontproperties()), text.figure.dpi),
            *(text.get_rotation(), text.get_rotation_mode(), text._linespacing),
            *(text.get_horizontalalignment(), text.get_verticalalignment(), text._multialignment),
        )
        if look not in _TEXT_LAYOUTS:
            _TEXT_LAYOUTS[look] = original(text, renderer)
        return _TEXT_LAYOUTS[look]

    return _wrapped(Text, "_get_layout", layout)


@contextmanager
def of_glyphs() -> Iterator[None]:
    """Which glyphs spell a text, and where each goes. They too are kept across figures."""
    sizes: dict[FT2Font, Hashable] = {}  # a font cannot be asked for its size

    def set_size(original: Callable[..., None], font: FT2Font, *size: float) -> None:
        original(font, *size)
        sizes[font] = size

    def layout(original: Callable[..., Any], font: FT2Font, *text: Any, **options: Any) -> Any:
        if font not in sizes:
            return original(font, *text, **options)
        key = font, sizes[font], *text, *options.items()
        if key not in _GLYPHS:
            _GLYPHS[key] = original(font, *text, **options)
        return _GLYPHS[key]

    with _wrapped(FT2Font, "set_size", set_size), _wrapped(FT2Font, "_layout", layout):
        yield


def of_ticks() -> AbstractContextManager[None]:
    """Use it only on a finished figure, in which nothing changes but the sizes of panels."""
    extents: dict[Axis, Hashable] = {}
    ticks: dict[Axis, Any] = {}

    def update(original: Callable[..., Any], axis: Axis) -> Any:
        extent = (*axis.get_view_interval(), *axis.axes.bbox.bounds)
        if extents.get(axis) != extent:
            extents[axis], ticks[axis] = extent, original(axis)
        return ticks[axis]

    return _wrapped(Axis, "_update_ticks", update)


@contextmanager
def _wrapped(owner: type, method: str, wrapper: Callable[..., Any]) -> Iterator[None]:
    if (original := getattr(owner, method, None)) is None:
        yield
        return
    setattr(owner, method, lambda *given, **options: wrapper(original, *given, **options))
    try:
        yield
    finally:
        setattr(owner, method, original)
