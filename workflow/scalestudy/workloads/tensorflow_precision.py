"""Set TensorFlow's precision, and see what the kernels then really get."""

from typing import Any

import keras
import tensorflow as tf

import scalestudy_meter
from options import Options
from verdict import TF32_PROBE, Kernels

_PRODUCTS = {"MatMul", "BatchMatMulV2", "Conv2D"}
_FUSED_LSTMS = {"CudnnRNN": "cuDNN", "CudnnRNNV3": "cuDNN", "BlockLSTM": "BlockLSTM"}


def set_precision(options: Options) -> None:
    tf.config.experimental.enable_tensor_float_32_execution(options.precision == "tf32")
    keras.config.set_dtype_policy(f"mixed_{options.dtype}" if options.is_mixed else options.dtype)
    for gpu in tf.config.get_visible_devices("GPU") if options.precision == "bf16" else []:
        details = tf.config.experimental.get_device_details(gpu)
        if details.get("compute_capability", (8, 0)) < (8, 0):  # it would compute in float32
            scalestudy_meter.skip(f"{details.get('device_name')} has no bf16")


def in_full_precision(values: Any) -> Any:
    """For softmax and the loss. Keras's policy is unknown in the threads that run replicas."""
    return tf.cast(values, tf.float32) if values.dtype.size < 4 else values


def cross_entropy(logits: Any, labels: Any) -> Any:
    if logits.dtype != tf.float64:
        return tf.nn.sparse_softmax_cross_entropy_with_logits(labels, in_full_precision(logits))
    # That has no GPU kernel for float64, and would silently move to the CPU.
    chosen = tf.gather(logits, labels, batch_dims=labels.shape.rank)
    return tf.reduce_logsumexp(logits, axis=-1) - chosen


def operations(function: Any) -> list[Any]:
    """Of a traced function, with those inside its loops and branches."""
    graph = function.graph.as_graph_def()
    return [*graph.node, *(node for inner in graph.library.function for node in inner.node_def)]


def watch_kernels(step: Any, device: str) -> Kernels:
    kernels = Kernels()
    for node in operations(step):
        if node.op in _PRODUCTS or node.op in _FUSED_LSTMS:
            kernels.dtypes.add(tf.as_dtype(node.attr["T"].type).name)
        if node.op in _FUSED_LSTMS:
            kernels.fused_lstms.add(_FUSED_LSTMS[node.op])
    with tf.device(device):
        product = tf.fill((256, 256), TF32_PROBE) @ tf.eye(256)
    kernels.rounds_to_tf32 = bool(product.numpy()[0, 0] == 1)
    return kernels
