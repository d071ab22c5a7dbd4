"""What both frameworks train on: the same batches, from the same weights."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from options import Options

Array = NDArray[Any]
# By layer. A matrix is (inputs, outputs), an LSTM's gates are i, f, c, o, and a bias comes last.
Weights = dict[str, list[Array]]


@dataclass(frozen=True)
class Batch:
    """One replica's share of a step."""

    arrays: tuple[Array, ...]
    work: int
    terms: int  # in the loss of the whole step, over all replicas


@dataclass(frozen=True)
class Task:
    weights: Weights
    # Of a replica. They all have one shape, so warm-up leaves no kernel to choose or compile.
    # A long run goes through them again.
    batches_of: Callable[[int], list[Batch]]


def layer_weights(random: np.random.Generator, *shapes: tuple[int, ...]) -> list[Array]:
    """Kernels that keep the variance of their input, and a bias of zeros."""
    kernels = [random.normal(0, np.prod(shape[:-1]) ** -0.5, shape) for shape in shapes]
    return [*kernels, np.zeros(shapes[0][-1])]


def save_weights(options: Options, rank: int, weights: Mapping[str, Array]) -> None:
    np.savez(f"{options.save_weights}-{rank}.npz", **weights)
