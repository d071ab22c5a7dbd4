"""The chart of a finished figure, read from matplotlib's artists. No other module reads those."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection, PolyCollection, QuadMesh
from matplotlib.colors import to_hex, to_rgba
from matplotlib.container import BarContainer, ErrorbarContainer
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.text import Annotation
from msgspec.structs import replace

from scalestudy.render.chart import Chart, Look, Mark, Numbers, Panel, Scale, Text, remarks_on

_DIGITS = 12  # the further ones are changed by a conversion of units
_LEAST_FLAG = 8  # a hollow marker of this size lies around another's point
_NONE = ("None", "none", "", " ")


def write(figure: Figure, stem: Path) -> None:
    description = msgspec.json.encode(read(figure), enc_hook=lambda scalar: scalar.item())
    Path(f"{stem}.chart.json").write_bytes(description)


def read(figure: Figure) -> Chart:
    grid = [axes for axes in figure.axes if axes.axison]
    shapes = [shape for axes in grid for shape in axes.collections]
    if meshes := [shape for shape in shapes if isinstance(shape, QuadMesh)]:
        return Chart(most_points=max(int(np.ma.count(mesh.get_array())) for mesh in meshes))
    if others := [s for s in shapes if not isinstance(s, LineCollection | PolyCollection)]:
        return Chart(most_points=sum(np.size(shape.get_offsets()) // 2 for shape in others))
    remarks = remarks_on(figure)
    legend = [(label.strip(), _looks(handle)) for label, handle in remarks.legend.items()]
    level = re.search(r"Error bars: (\S+ interval)s", remarks.caption)
    panels = [_panel(axes, grid, legend, level[1] if level else "Interval") for axes in grid]
    place = grid[0].get_subplotspec() if grid else None
    return Chart(
        most_points=max(map(_count_points, panels), default=0),
        panels=panels,
        is_stacked=bool(place and place.get_geometry()[1] == 1 and len(grid) > 1)
        and grid[0].get_shared_x_axes().joined(grid[0], grid[1]),
        legend=[(label, looks) for label, looks in legend if label],
        caption=remarks.caption.strip(),
    )


def _count_points(panel: Panel) -> int:
    return len(
        {
            (x, y)
            for mark in panel.marks
            if mark.gives == "value"
            for x, y in zip(mark.x, mark.y, strict=True)
            if y is not None
        }
    )


def _numbers(values: Iterable[Any]) -> Numbers:
    known = (math.nan if value is None else float(value) for value in values)
    return [float(f"{value:.{_DIGITS}g}") if math.isfinite(value) else None for value in known]


def _unwrapped(text: str) -> str:
    return re.sub(r"(?<=\w-)\n", "", text).replace("\n", " ")


def _looks(handle: Any) -> list[Look]:
    if isinstance(handle, BarContainer):
        return [_fill(handle[0])]
    if isinstance(handle, tuple):
        return [look for part in handle for look in _looks(part)]
    return [_stroke(handle) if isinstance(handle, Line2D) else _fill(handle)]


def _fill(shape: Any) -> Look:
    colour = to_rgba(shape.get_facecolor())
    hatch = shape.get_hatch() or ""
    return Look(colour=to_hex(colour), opacity=float(colour[3]), is_filled=True, hatch=hatch)


def _stroke(line: Line2D) -> Look:
    colour, dashes, marker = to_hex(line.get_color()), line.get_linestyle(), line.get_marker()
    look = Look(colour=colour, line="" if dashes in _NONE else str(dashes))
    if marker in _NONE:
        return look
    is_hollow = to_hex(line.get_markerfacecolor(), keep_alpha=True) != f"{colour}ff"
    return replace(look, marker=str(marker), size=line.get_markersize(), is_hollow=is_hollow)


def _series_of(look: Look, legend: list[tuple[str, list[Look]]]) -> str:
    """The entry that a reader would take it for, or none if that is in doubt."""
    likenesses: list[Callable[[Look], object]] = [
        lambda own: (own.colour, own.hatch, own.marker, own.size, own.is_hollow),
        lambda own: (own.colour, own.hatch, own.marker),
        lambda own: own.colour,
    ]
    for likeness in likenesses:
        if found := [label for label, looks in legend if likeness(looks[0]) == likeness(look)]:
            return found[0] if len(found) == 1 else ""
    return ""


def _panel(
    axes: Axes, grid: list[Axes], legend: list[tuple[str, list[Look]]], interval: str
) -> Panel:
    is_sideways = any(getattr(own, "orientation", "") == "horizontal" for own in axes.containers)
    marks = []
    for mark in (*_bands(axes), *_bars(axes, is_sideways), *_lines(axes, is_sideways)):
        if mark.gives != "nothing":
            mark = replace(mark, series=mark.series or _series_of(mark.look, legend))
        marks.append(replace(mark, interval=interval) if mark.has_error_bars else mark)
    x = _scale(axes.xaxis, [other.xaxis for other in grid])
    y = _scale(axes.yaxis, [other.yaxis for other in grid])
    return Panel(
        title=axes.get_title(),
        x=y if is_sideways else x,
        y=x if is_sideways else y,
        marks=marks,
        texts=list(_texts(axes)),
        is_sideways=is_sideways,
    )


def _scale(axis: Axis, alike: list[Axis]) -> Scale:
    """Panels may leave the label and the names to a neighbour; on a phone they have none."""
    start, end = map(float, axis.get_view_interval())
    margin = 1e-9 * min(abs(start) or abs(end), abs(end - start))
    places = [float(place) for place in axis.get_majorticklocs()]
    ticks = [
        (place, text)
        for place, text in zip(places, axis.get_major_formatter().format_ticks(places), strict=True)
        if min(start, end) - margin <= place <= max(start, end) + margin
    ]
    shared = [own for own in (axis, *alike) if own.major is axis.major]
    return Scale(
        label=_unwrapped(next(filter(None, (own.get_label_text() for own in (axis, *alike))), "")),
        limits=(start, end),
        ticks=ticks,
        is_log=axis.get_scale() == "log",
        is_percent=axis.get_major_formatter()(0.5).endswith("%") and not remarks_on(axis).names,
        names=list(next(filter(None, (remarks_on(own).names for own in shared)), ())),
    )


def _bands(axes: Axes) -> Iterator[Mark]:
    in_bars = {bar for own in axes.containers if isinstance(own, BarContainer) for bar in own}
    for span in (patch for patch in axes.patches if patch not in in_bars):
        yield _band(span, _in_data(axes, span.get_data_transform(), _corners(span)))
    for shape in axes.collections:
        if isinstance(shape, PolyCollection):
            yield from (_band(shape, path.vertices) for path in shape.get_paths())


def _corners(span: Patch) -> Any:
    return span.get_patch_transform().transform(span.get_path().vertices)


def _band(shape: Any, outline: Any) -> Mark:
    heights = defaultdict(list)
    for x, y in outline.tolist():
        heights[x].append(y)
    low, high = (_numbers(map(end, heights.values())) for end in (min, max))
    return Mark(kind="band", look=_fill(shape), x=_numbers(heights), low=low, high=high)


def _in_data(axes: Axes, transform: Any, points: Any) -> Any:
    """What spans a panel is placed from 0 to 1 in one direction."""
    points = np.array(points, float)
    if transform is axes.get_yaxis_transform():
        points[:, 0] = np.interp(points[:, 0], (0, 1), axes.get_xlim())
    elif transform is axes.get_xaxis_transform():
        points[:, 1] = np.interp(points[:, 1], (0, 1), axes.get_ylim())
    return points


def _with_error_bars(mark: Mark, errors: ErrorbarContainer) -> Mark:
    ends = [np.asarray(path.vertices)[:, 1] for own in errors.lines[2] for path in own.get_paths()]
    low, high = _numbers(end[0] for end in ends), _numbers(end[-1] for end in ends)
    if all(end is None for end in (*low, *high)):
        return mark
    return replace(mark, low=low, high=high, has_error_bars=True)


def _bars(axes: Axes, is_sideways: bool) -> Iterator[Mark]:
    for bars, following in zip(axes.containers, [*axes.containers[1:], None], strict=False):
        if not isinstance(bars, BarContainer) or not len(bars):
            continue
        width = bars[0].get_height() if is_sideways else bars[0].get_width()
        starts, floors = zip(*(b.get_xy()[:: -1 if is_sideways else 1] for b in bars), strict=True)
        mark = Mark(
            kind="bars",
            look=_fill(bars[0]),
            x=_numbers(round(start + width / 2, 9) for start in starts),
            y=_numbers(np.asarray(bars.datavalues)),
            floor=_numbers(floors) if any(floors) else [],
            width=float(width),
            gives="value",
        )
        # Their error bars are drawn next, with no line of their own.
        if isinstance(following, ErrorbarContainer) and following.lines[0] is None:
            mark = _with_error_bars(mark, following)
        yield mark


def _lines(axes: Axes, is_sideways: bool) -> Iterator[Mark]:
    errors = [own for own in axes.containers if isinstance(own, ErrorbarContainer)]
    caps = {cap for own in errors for cap in own.lines[1]}
    errors_of = {own.lines[0]: own for own in errors}
    for line in sorted(axes.lines, key=lambda line: line.get_zorder()):
        if line not in caps and np.size(line.get_xydata()):
            mark = _line(axes, line)
            if is_sideways:
                mark = replace(mark, x=mark.y, y=mark.x)
            yield _with_error_bars(mark, errors_of[line]) if line in errors_of else mark


def _line(axes: Axes, line: Line2D) -> Mark:
    look, remarks, label = _stroke(line), remarks_on(line), str(line.get_label())
    points = _in_data(axes, line.get_transform(), line.get_xydata())
    mark = Mark(
        kind="line" if line.get_drawstyle() == "default" else "steps",
        look=look,
        x=_numbers(points[:, 0]),
        y=_numbers(points[:, 1]),
    )
    if not look.marker and not remarks.names:
        return mark
    is_flag = line.get_transform() is not axes.transData or (
        look.is_hollow and look.size >= _LEAST_FLAG
    )
    return replace(
        mark,
        gives="name" if is_flag else "value",
        series=remarks.series,
        notes=list(remarks.names or ([] if label.startswith("_") else [label])),
        low=_numbers(own and own.low for own in remarks.estimates),
        high=_numbers(own and own.high for own in remarks.estimates),
        interval="90% interval" if remarks.estimates else "",
    )


def _texts(axes: Axes) -> Iterator[Text]:
    for text in axes.texts:
        is_beside = isinstance(text, Annotation)
        x, y = text.xy if isinstance(text, Annotation) else text.get_position()
        if None in _numbers((x, y)):
            continue
        right, up = text.get_position() if is_beside else (0, 0)
        yield Text(
            text=text.get_text(),
            x=float(x),
            y=float(y),
            offset=(float(right), float(up)),
            align=text.get_horizontalalignment(),
            rotation=float(text.get_rotation()),
        )
