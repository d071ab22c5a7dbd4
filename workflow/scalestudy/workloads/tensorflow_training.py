"""Train a model in TensorFlow, on tf.distribute."""

import itertools
import os
import sys
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

import scalestudy_meter
import tensorflow_strategies as strategies
import tensorflow_threads
import verdict
from options import Options
from rendezvous import Rendezvous
from task import Array, Batch, Task, save_weights
from tensorflow_precision import operations, set_precision, watch_kernels


class _Learner:
    """Gradients are summed here, and Keras's optimizer works outside the strategy.

    Inside it, Keras ignores the packing options, and its LossScaleOptimizer looks for overflow
    before the all-reduce: replicas then disagree on whether to skip a step.
    """

    def __init__(self, options: Options, strategy: Any, make_model: Callable[[], Any]) -> None:
        self._options, self._strategy = options, strategy
        with strategy.scope():
            self.model = make_model()
        self._shared = [weight.value for weight in self.model.trainable_weights]
        # In every mode a process has one copy.
        self._own = [strategy.experimental_local_results(weight)[0] for weight in self._shared]
        self._optimizer = keras.optimizers.Adam(options.learning_rate, epsilon=1e-8)
        self._scales = options.scaling_of_loss != "none"
        if self._scales:
            self._optimizer = keras.optimizers.LossScaleOptimizer(
                self._optimizer, options.loss_scale
            )
        with tf.device(self._own[0].device):
            self._optimizer.build(self._own)

    def step(self, arrays_by_replica: list[list[Any]], terms: Any) -> Any:
        """Gives this process's loss, weighted so that the processes' mean is the batch's."""
        options, strategy = self._options, self._strategy
        loss, gradients = strategy.run(self._gradients, (arrays_by_replica, terms))
        size = sum(weight.shape.num_elements() * weight.dtype.size for weight in self._own)
        summed = strategy.extended.batch_reduce_to(
            tf.distribute.ReduceOp.SUM,
            list(zip(gradients, self._shared, strict=True)),
            strategies.communication(options, options.bytes_per_pack(size)),
        )
        with tf.device(self._own[0].device):
            own = [strategy.experimental_local_results(gradient)[0] for gradient in summed]
            self._optimizer.apply(own, self._own)
            if options.scaling_of_loss == "static":
                self._optimizer.dynamic_scale.assign(options.loss_scale)
        return tf.reduce_mean(strategy.experimental_local_results(loss))

    def _gradients(self, arrays_by_replica: list[list[Any]], terms: Any) -> tuple[Any, list[Any]]:
        context = tf.distribute.get_replica_context()
        replica = int(tf.get_static_value(context.replica_id_in_sync_group))
        with tf.GradientTape() as tape:
            loss = self.model(*arrays_by_replica[replica % len(arrays_by_replica)])
            loss *= self._options.replicas / tf.cast(terms, loss.dtype)
            scaled = loss / context.num_replicas_in_sync
            if self._scales:
                scaled *= tf.cast(self._optimizer.dynamic_scale, loss.dtype)
        # Dense, as in PyTorch, and of a known size, or they would not be packed.
        return loss, [
            tf.ensure_shape(tf.convert_to_tensor(gradient), weight.shape)
            for gradient, weight in zip(tape.gradient(scaled, self._shared), self._own, strict=True)
        ]

    def facts(self) -> dict[str, Any]:
        return {
            "skipped_steps": self._options.all_steps - int(self._optimizer.iterations.numpy()),
            "final_loss_scale": self._optimizer.dynamic_scale.numpy() if self._scales else None,
        }


def train(options: Options, task: Task, make_model: Callable[[], Any]) -> None:
    """The model maps a batch's arrays to its summed loss."""
    alone = options.variable_update == "parameter_server"
    rank = 0 if alone else int(os.environ["RANK"])
    ranks = Rendezvous(rank, 1 if alone else options.replicas)
    strategy, devices = _start(options, rank, ranks)
    learner = _Learner(options, strategy, make_model)
    steps = [
        _on_devices(batches, devices)
        for batches in zip(*map(task.batches_of, range(rank, rank + len(devices))), strict=True)
    ]
    step = tf.function(learner.step).get_concrete_function(*steps[0][0])
    verdict.accept(watch_kernels(step, devices[0]), options)

    losses, gpus = [], devices if options.device == "gpu" else []
    meter = scalestudy_meter.Meter(options.warmup_steps, sync=ranks.gather)
    for arguments, work in itertools.islice(itertools.cycle(steps), options.all_steps):
        losses.append(step(*arguments))
        for gpu in gpus if len(losses) == options.warmup_steps else []:
            tf.config.experimental.reset_memory_stats(gpu)  # cuDNN's trials take all that they can
        meter.step(work)
    meter.stop()

    peaks = [tf.config.experimental.get_memory_info(gpu)["peak"] for gpu in gpus]
    scalestudy_meter.record(
        first_loss=losses[0],
        final_loss=losses[-1],
        peak_gpu_memory_bytes=max(peaks, default=None),
        **learner.facts(),
    )
    if options.variable_update == "replicated":
        packs = sum(node.op.startswith("CollectiveReduce") for node in operations(step))
        scalestudy_meter.record(all_reduce=strategies.all_reduce_of(options), gradient_packs=packs)
    if options.save_weights:
        save_weights(options, rank, {w.path: w.numpy() for w in learner.model.trainable_weights})
    if options.profile_dir:
        with tf.profiler.experimental.Profile(f"{options.profile_dir}/rank-{rank}"):
            ranks.gather()  # the profiler takes longer to start on some ranks
            for number, (arguments, _) in zip(range(options.traced_steps), itertools.cycle(steps)):
                with tf.profiler.experimental.Trace("train", step_num=number, _r=1):
                    step(*arguments).numpy()
    ranks.gather()  # TensorFlow takes a worker that leaves early for one that has failed


def _start(options: Options, rank: int, ranks: Rendezvous) -> tuple[Any, list[str]]:
    tf.config.threading.set_inter_op_parallelism_threads(options.inter_op_threads)
    tf.config.threading.set_intra_op_parallelism_threads(options.intra_op_threads)
    devices = strategies.choose_devices(options)
    set_precision(options)
    earlier = tensorflow_threads.threads()
    strategy = strategies.make_strategy(options, devices, rank, ranks)
    tf.config.list_logical_devices()  # starts the runtime, if the strategy has not
    if not all(options.device.upper() in name for name in strategy.extended.worker_devices):
        sys.exit(f"error: TensorFlow would run on {strategy.extended.worker_devices}")
    intra_op, inter_op = tensorflow_threads.find_pools(earlier, options)
    if options.thread_binding != "none":
        if not intra_op:
            scalestudy_meter.skip(
                "this TensorFlow's intra-op threads cannot be found, to bind them"
            )
        tensorflow_threads.bind(intra_op, options.thread_binding)
    scalestudy_meter.record(
        inter_op_threads=len(inter_op) or None, intra_op_threads=len(intra_op) or None
    )
    return strategy, devices


def _on_devices(batches: tuple[Batch, ...], devices: list[str]) -> tuple[tuple[Any, Any], int]:
    """A step's arguments, and its work."""
    real = keras.config.dtype_policy().variable_dtype
    arrays = []
    for batch, device in zip(batches, devices, strict=True):
        with tf.device(device):
            # int32 would stay in the host's memory.
            typed = [
                array.astype(real if array.dtype.kind == "f" else "int64") for array in batch.arrays
            ]
            arrays.append([tf.identity(array) for array in typed])
    return (arrays, tf.constant(batches[0].terms, tf.int64)), sum(batch.work for batch in batches)


def load(layer: Any, input_shape: tuple[int | None, ...], arrays: list[Array]) -> Any:
    layer.build(input_shape)
    layer.set_weights(arrays)
    return layer


def dense(name: str, arrays: list[Array]) -> Any:
    inputs, outputs = arrays[0].shape
    return load(keras.layers.Dense(outputs, name=name), (None, inputs), arrays)
