"""A figure drawn once, as pixels, with a trace of its strokes from which its PDF and SVG are made.

Working out where ticks, labels and legends go is most of the time that a drawing takes, and
Matplotlib would do it again for each format.
"""

from collections.abc import Callable
from typing import Any

from matplotlib.artist import Artist
from matplotlib.backend_bases import GraphicsContextBase, RendererBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.transforms import Affine2D, Transform, TransformedPath

_POINTS_AN_INCH = 72  # the unit of PDF and SVG
_Stroke = Callable[[RendererBase], None]


def draw(figure: Figure, dpi: int) -> tuple[memoryview, Figure]:
    """Gives its RGBA pixels, and a figure that looks the same and is quick to save as vectors."""
    original_dpi, figure.dpi = figure.dpi, dpi
    try:
        tracer = _Tracer(*figure.canvas.get_width_height(physical=True), dpi)
        figure.draw(tracer)
    finally:
        figure.dpi = original_dpi
    pixels = tracer.buffer_rgba()  # type: ignore[no-untyped-call]
    if figure.findobj(lambda artist: isinstance(artist, QuadMesh | AxesImage)):
        return pixels, figure  # each format has its own way with these
    copy = Figure((figure.get_figwidth(), figure.get_figheight()), frameon=False)
    copy.add_artist(_Trace(tracer.strokes))
    return pixels, copy


class _Trace(Artist):
    def __init__(self, strokes: list[_Stroke]) -> None:
        super().__init__()
        self._strokes = strokes

    def draw(self, renderer: RendererBase) -> None:
        for stroke in self._strokes:
            stroke(renderer)


class _Tracer(RendererAgg):
    """Draws pixels, and keeps each call with its coordinates in points."""

    def __init__(self, width: int, height: int, dpi: int) -> None:
        super().__init__(width, height, dpi)  # type: ignore[no-untyped-call]
        self.strokes: list[_Stroke] = []
        self._to_points = Affine2D().scale(_POINTS_AN_INCH / dpi)
        self._clips: dict[Any, Any] = {}
        # Agg sets these on the instance, where they would hide methods of ours.
        self._draw_markers = vars(self).pop("draw_markers")
        self._draw_path_collection = vars(self).pop("draw_path_collection")

    def open_group(self, s: str, gid: Any = None) -> None:
        self.strokes.append(lambda renderer: renderer.open_group(s, gid))

    def close_group(self, s: str) -> None:
        self.strokes.append(lambda renderer: renderer.close_group(s))

    def draw_path(self, gc: Any, path: Any, transform: Transform, rgbFace: Any = None) -> None:
        super().draw_path(gc, path, transform, rgbFace)  # type: ignore[no-untyped-call]
        self._keep("draw_path", gc, path, self._scaled(transform), rgbFace)

    def draw_markers(self, gc: Any, *arguments: Any) -> None:
        self._draw_markers(gc, *arguments)
        marker, size, path, transform, *rest = arguments
        size, transform = self._scaled(size), self._scaled(transform)
        self._keep("draw_markers", gc, marker, size, path, transform, *rest)

    def draw_path_collection(self, gc: Any, *arguments: Any, **options: Any) -> None:
        self._draw_path_collection(gc, *arguments, **options)
        transform, paths, sizes, offsets, placing, *rest = arguments
        scaled = self._scaled(transform), paths, sizes, offsets, self._scaled(placing)
        self._keep("draw_path_collection", gc, *scaled, *rest, **options)

    def draw_text(self, gc: Any, x: float, y: float, *rest: Any, **options: Any) -> None:
        super().draw_text(gc, x, y, *rest, **options)  # type: ignore[no-untyped-call]
        x, y = self._to_points.transform((x, self.height - y))  # Agg counts from the top
        pen = self._pen(gc)

        def stroke(renderer: RendererBase) -> None:
            place = renderer.get_canvas_width_height()[1] - y if renderer.flipy() else y
            renderer.draw_text(_for(renderer, pen), x, place, *rest, **options)

        self.strokes.append(stroke)

    def _keep(self, method: str, gc: GraphicsContextBase, *arguments: Any, **options: Any) -> None:
        pen = self._pen(gc)
        self.strokes.append(
            lambda renderer: getattr(renderer, method)(_for(renderer, pen), *arguments, **options)
        )

    def _scaled(self, transform: Transform) -> Affine2D:
        """Artists apply what is not affine themselves."""
        return Affine2D(self._to_points.get_matrix() @ transform.get_affine().get_matrix())

    def _pen(self, gc: Any) -> GraphicsContextBase:
        """Widths and dashes are in points already, but what clips them is not."""
        pen = _for(self, gc)
        if (box := gc.get_clip_rectangle()) is not None:
            if box.bounds not in self._clips:  # a PDF sets its clip again for each new object
                self._clips[box.bounds] = box.transformed(self._to_points)
            pen.set_clip_rectangle(self._clips[box.bounds])
        path, transform = gc.get_clip_path()
        if path is not None and transform is not None:
            pen.set_clip_path(TransformedPath(path, self._scaled(transform)))
        return pen


def _for(renderer: RendererBase, pen: GraphicsContextBase) -> GraphicsContextBase:
    copy = renderer.new_gc()
    copy.copy_properties(pen)
    return copy
