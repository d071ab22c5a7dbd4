"""The translation model of nmt_task.py, in TensorFlow."""

from typing import Any

import keras
import tensorflow as tf

import nmt_task
from corpus import PAD
from options import NmtOptions
from task import Array, Weights
from tensorflow_precision import cross_entropy, in_full_precision
from tensorflow_training import dense, load, train


class BlockLstm(keras.layers.LSTM):
    """The whole sequence in one CPU kernel. Keras has a fused LSTM only on GPUs.

    Not BlockLSTMV2, which has Keras's order of gates: its registered gradient assumes the other
    order, and is silently wrong.
    """

    def call(self, sequences: Any) -> Any:
        words, cell = tf.transpose(sequences, (1, 0, 2)), self.cell
        state = tf.zeros((words.shape[1], self.units), words.dtype)
        unused = tf.zeros(self.units, words.dtype)
        outputs = tf.raw_ops.BlockLSTM(
            seq_len_max=tf.constant(words.shape[0], tf.int64),
            x=words,
            cs_prev=state,
            h_prev=state,
            w=_as_icfo(tf.concat([cell.kernel, cell.recurrent_kernel], axis=0)),
            wci=unused,
            wcf=unused,
            wco=unused,
            b=_as_icfo(cell.bias),
            forget_bias=0.0,
            cell_clip=-1.0,
        )
        return tf.transpose(outputs.h, (1, 0, 2))


def _as_icfo(gates: Any) -> Any:
    i, f, c, o = tf.split(gates, 4, axis=-1)
    return tf.concat([i, c, f, o], axis=-1)


class SteppedLstm(keras.layers.LSTM):
    """Word by word. Keras's own loop would fetch the weights from their server for every word."""

    def call(self, sequences: Any) -> Any:
        cell = self.cell
        kernel, recurrent, bias = map(tf.identity, (cell.kernel, cell.recurrent_kernel, cell.bias))

        def step(state: tuple[Any, Any], word: Any) -> tuple[Any, Any]:
            i, f, c, o = tf.split(word @ kernel + state[0] @ recurrent + bias, 4, axis=-1)
            memory = tf.sigmoid(f) * state[1] + tf.sigmoid(i) * tf.tanh(c)
            return tf.sigmoid(o) * tf.tanh(memory), memory

        start = tf.zeros((sequences.shape[0], self.units), sequences.dtype)
        outputs, _ = tf.scan(step, tf.transpose(sequences, (1, 0, 2)), (start, start))
        return tf.transpose(outputs, (1, 0, 2))


def lstm(name: str, arrays: list[Array], options: NmtOptions) -> Any:
    """Padding is on the right, so it changes no word's output and needs no mask."""
    kind: Any = SteppedLstm  # where no fused kernel then turns up in the graph, the run is skipped
    if options.is_fused(name.partition("_")[0]):
        if options.device == "gpu":
            kind = keras.layers.LSTM
        elif options.dtype in ("float32", "float16"):
            kind = BlockLstm
    layer = kind(
        len(arrays[1]),
        return_sequences=True,
        recurrent_initializer="zeros",  # the default is slow, and is overwritten
        name=name,
    )
    return load(layer, (None, None, len(arrays[0])), arrays)


class Translator(keras.layers.Layer):
    def __init__(self, options: NmtOptions, weights: Weights) -> None:
        super().__init__()
        self.options, self.parts = options, {}
        for name, arrays in weights.items():
            if name.startswith(("encoder", "decoder")):
                self.parts[name] = lstm(name, arrays, options)
            elif name.endswith("embedding"):
                embedding = keras.layers.Embedding(*arrays[0].shape, name=name)
                self.parts[name] = load(embedding, (None, None), arrays)
            else:
                self.parts[name] = dense(name, arrays)
        self.built = True

    def call(self, source: Any, backwards: Any, previous: Any, target: Any) -> Any:
        parts = self.parts

        def flip(words: Any) -> Any:
            return tf.gather(words, backwards, batch_dims=1)

        encoded = parts["source_embedding"](source)
        for layer in range(self.options.layers):
            outputs = [parts[f"encoder_{layer}_forward"](encoded)]
            if self.options.direction == "bi":
                outputs.append(flip(parts[f"encoder_{layer}_backward"](flip(encoded))))
            encoded = tf.concat(outputs, axis=-1)
        memory = parts["to_memory"](encoded)
        decoded = parts["target_embedding"](previous)
        for layer in range(self.options.layers):
            decoded = parts[f"decoder_{layer}"](decoded)
        scores = in_full_precision(tf.matmul(decoded, memory, transpose_b=True))
        scores = tf.where(source[:, None] == PAD, scores.dtype.min, scores)
        context = tf.cast(tf.nn.softmax(scores), memory.dtype) @ memory
        combined = tf.tanh(parts["combine"](tf.concat([context, decoded], axis=-1)))
        losses = cross_entropy(parts["to_vocabulary"](combined), target)
        return tf.reduce_sum(losses * tf.cast(target != PAD, losses.dtype))


def main() -> None:
    options = NmtOptions.from_command_line()
    task = nmt_task.make_task(options)
    train(options, task, lambda: Translator(options, task.weights))


if __name__ == "__main__":
    main()
