"""The convolutional model's weights and batches.

The model: stages of two 3x3 convolutions and a 2x2 max-pool, each twice as wide as the last, then
a global mean and a linear layer. It has no batch normalisation, which would make the result depend
on the number of replicas. Work is images.
"""

import numpy as np

from options import CnnOptions
from task import Batch, Task, Weights, layer_weights

_MOST_BATCHES = 8
_COLOURS = 3


def make_task(options: CnnOptions) -> Task:
    shape = (options.image_size, options.image_size, _COLOURS)
    # Each class is a 2x2 tile, repeated over the image, under noise.
    tiles = np.random.default_rng([options.seed, 1]).normal(size=(options.classes, 2, 2, _COLOURS))
    parity = np.arange(options.image_size) % 2

    def batch(step: int, replica: int) -> Batch:
        # A stream an image, so that no replica has to draw the others'.
        own = range(replica, options.global_batch, options.replicas)
        streams = [np.random.default_rng([options.seed, 2, step, image]) for image in own]
        labels = np.array([stream.integers(options.classes) for stream in streams], np.int32)
        images = np.stack([stream.standard_normal(shape, np.float32) for stream in streams])
        images += tiles.astype(np.float32)[labels][:, parity][:, :, parity]
        return Batch((images, labels), len(labels), options.global_batch)

    steps = range(min(options.all_steps, _MOST_BATCHES))
    return Task(_weights(options), lambda replica: [batch(step, replica) for step in steps])


def _weights(options: CnnOptions) -> Weights:
    random, inputs = np.random.default_rng([options.seed, 0]), _COLOURS
    weights = {}
    for stage in range(options.stages):
        outputs = options.channels * 2**stage
        for part in ("a", "b"):
            weights[f"stage_{stage}_{part}"] = layer_weights(random, (3, 3, inputs, outputs))
            inputs = outputs
    return weights | {"to_classes": layer_weights(random, (inputs, options.classes))}
