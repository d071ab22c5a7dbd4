"""The convolutional model of cnn_task.py, in TensorFlow."""

from typing import Any

import keras
import tensorflow as tf

import cnn_task
from options import CnnOptions
from task import Weights
from tensorflow_precision import cross_entropy, in_full_precision
from tensorflow_training import dense, load, train


class Classifier(keras.layers.Layer):
    def __init__(self, weights: Weights) -> None:
        super().__init__()
        *convolutions, to_classes = weights.items()
        self.stages = []
        for name, arrays in convolutions:
            inputs, outputs = arrays[0].shape[2:]
            layer = keras.layers.Conv2D(outputs, 3, padding="same", activation="relu", name=name)
            self.stages.append(load(layer, (None, None, None, inputs), arrays))
            if name.endswith("b"):
                self.stages.append(keras.layers.MaxPooling2D(2, padding="same"))
        self.to_classes = dense(*to_classes)
        self.built = True

    def call(self, images: Any, labels: Any) -> Any:
        for layer in self.stages:
            images = layer(images)
        features = tf.reduce_mean(in_full_precision(images), axis=(1, 2))
        return tf.reduce_sum(cross_entropy(self.to_classes(features), labels))


def main() -> None:
    options = CnnOptions.from_command_line()
    task = cnn_task.make_task(options)
    train(options, task, lambda: Classifier(task.weights))


if __name__ == "__main__":
    main()
