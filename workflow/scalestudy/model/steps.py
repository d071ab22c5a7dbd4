"""What a topic declares: the steps that make its files, and what it has to say."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from scalestudy.model.outline import Outline

_PICTURE_FORMATS = ("pdf", "svg", "png", "chart.json")  # the last is for the report


@dataclass(frozen=True)
class Step:
    """A function of one study that writes files into its folder. A rule has the same name."""

    name: str
    # As module:function within the topic, so that a step imports only what it needs: some
    # libraries take seconds.
    function: str
    # Other steps' outputs, of which it gets those that the study has. A step with none reads the
    # measurements themselves.
    inputs: Sequence[str]
    outputs: Sequence[str]  # a folder ends with /
    applies: Callable[[Outline], object] = lambda _: True
    reads_overlays: bool = False  # the same inputs, of the studies in plot.overlay


@dataclass(frozen=True)
class Topic:
    steps: Sequence[Step] = ()
    # These too are named as module:function.
    section: str | None = None  # (Page, Outline) -> its part of the study's page
    summary: str | None = None  # (Outline) -> its lines in the terminal


def pictures(*names: str) -> list[str]:
    """One step draws several, since loading the libraries takes longer than drawing."""
    return [f"figures/{name}.{kind}" for name in names for kind in _PICTURE_FORMATS]


def figures(*names: str) -> list[str]:
    """Each picture, and the data that it shows."""
    return [file for name in names for file in (*pictures(name), f"figures/{name}.csv")]
