"""The translation model's weights and batches.

The model: embeddings, an LSTM encoder in one or two directions, an LSTM decoder, and global
dot-product attention (Luong, Pham and Manning, 2015). Work is source and target words.
"""

import numpy as np

import corpus
from options import NmtOptions
from task import Array, Batch, Task, Weights, layer_weights

_MOST_BATCHES = 200


def directions(options: NmtOptions) -> tuple[str, ...]:
    return ("forward", "backward") if options.direction == "bi" else ("forward",)


def make_task(options: NmtOptions) -> Task:
    steps = min(options.all_steps, _MOST_BATCHES)
    read = corpus.from_text if options.source_text else corpus.synthetic
    source, target = (
        side.reshape(steps, options.global_batch, -1)
        for side in read(options, steps * options.global_batch)
    )

    def batches_of(replica: int) -> list[Batch]:
        own = slice(replica, None, options.replicas)
        return [
            _batch(sources[own], targets[own], int(np.count_nonzero(targets)))
            for sources, targets in zip(source, target, strict=True)
        ]

    return Task(_weights(options), batches_of)


def _batch(source: Array, target: Array, terms: int) -> Batch:
    """With the decoder's input, and the positions that read each source sentence backwards."""
    previous = np.pad(target[:, :-1], ((0, 0), (1, 0)), constant_values=corpus.START)
    lengths, positions = np.count_nonzero(source, axis=1)[:, None], np.arange(source.shape[1])
    backwards = np.where(positions < lengths, lengths - 1 - positions, positions).astype(np.int32)
    words = int(np.count_nonzero(source) + np.count_nonzero(target))
    return Batch((source, backwards, previous, target), words, terms)


def _weights(options: NmtOptions) -> Weights:
    random, hidden = np.random.default_rng([options.seed, 0]), options.hidden_size
    encoded = hidden * len(directions(options))

    def lstm(inputs: int) -> list[Array]:
        return layer_weights(random, (inputs, 4 * hidden), (hidden, 4 * hidden))

    weights = {
        name: [random.normal(size=(options.vocabulary_size, hidden))]
        for name in ("source_embedding", "target_embedding")
    }
    for layer in range(options.layers):
        for direction in directions(options):
            weights[f"encoder_{layer}_{direction}"] = lstm(encoded if layer else hidden)
    weights["to_memory"] = layer_weights(random, (encoded, hidden))
    weights |= {f"decoder_{layer}": lstm(hidden) for layer in range(options.layers)}
    weights["combine"] = layer_weights(random, (2 * hidden, hidden))
    weights["to_vocabulary"] = layer_weights(random, (hidden, options.vocabulary_size))
    return weights
