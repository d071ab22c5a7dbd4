"""What the planner makes of a built-in workload, and what needs no framework to check."""

import dataclasses
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

from helpers import CLUSTER, LAPTOP
from scalestudy.config.catalog import SCRIPTS, WORKLOADS
from scalestudy.model.errors import InputError


def plan(folder, workload="nmt-torch", system=LAPTOP, scaling="strong", env=None, **parameters):
    keys = {"command": None, "workload": workload, "scaling": scaling, "env": env}
    return folder.plan(system, parameters={"threads": 1} | parameters, **keys)


def spec(*arguments, **keys):
    (job,) = plan(*arguments, **keys).jobs.values()
    return job.spec


@pytest.fixture
def options(folder, monkeypatch):
    """As the script reads them from the planner's command."""
    monkeypatch.syspath_prepend(SCRIPTS)
    monkeypatch.syspath_prepend(SCRIPTS.with_name("meter"))
    from options import CnnOptions, NmtOptions

    def read(workload="nmt-torch", **keys):
        monkeypatch.setattr(sys, "argv", shlex.split(spec(folder, workload, **keys).command)[1:])
        return (NmtOptions if workload.startswith("nmt") else CnnOptions).from_command_line()

    return read


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"precision": "tf32"}, "tf32 needs a GPU"),
        ({"workload": "cnn-tensorflow", "precision": "tf32"}, "tf32 needs a GPU"),
        ({"all_reduce": "nccl"}, "NCCL needs GPUs"),
        ({"workload": "nmt-tensorflow", "all_reduce": "nccl"}, "NCCL needs GPUs"),
        ({"workload": "nmt-tensorflow", "all_reduce": "gloo"}, "TensorFlow has no gloo"),
        ({"replicas": 4, "batch_size": 3}, "too small for 4 replicas"),
        (
            {"workload": "nmt-tensorflow", "variable_update": "parameter_server", "nodes": 2},
            "runs on one node",
        ),
    ],
)
def test_what_cannot_run_is_skipped_without_a_job(folder, keys, reason):
    planned = plan(folder, system=CLUSTER, **keys)
    assert reason in planned.studies["s"].runs[0].skipped
    assert not planned.jobs


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"precision": "FP16"}, 'precision: "FP16" is not known; did you mean "fp16"'),
        ({"bucket_mb": 1, "gradient_repacking": 2}, "bucket_mb: and gradient_repacking"),
        ({"source_text": "a"}, "source_text: and target_text go together"),
        ({"env": {"NVIDIA_TF32_OVERRIDE": 1}}, "env.NVIDIA_TF32_OVERRIDE: is set by"),
        ({"workload": "cnn-torch", "encoder": "fused"}, "cnn-torch has no such parameter"),
    ],
)
def test_contradictions_are_errors(folder, keys, message):
    with pytest.raises(InputError, match=message):
        plan(folder, **keys)


def test_what_libraries_read_as_they_load_is_set_before_launch(folder):
    assert spec(folder, gpus=1).env == {"NVIDIA_TF32_OVERRIDE": "0"}
    assert spec(folder, gpus=1, precision="tf32").env == {}
    assert spec(folder, gpus=2, all_reduce="ring").env["NCCL_ALGO"] == "Ring"
    assert spec(folder, thread_binding="spread").env["OMP_PROC_BIND"] == "spread"


def test_tensorflows_parameter_server_is_one_process_with_all_gpus(folder):
    planned = plan(folder, "nmt-tensorflow", gpus=2, variable_update="parameter_server")
    (job,) = planned.jobs.values()
    assert (job.spec.launch, job.spec.shape.cores_per_node) == ("once", 2)
    assert job.environment.pins == "envs/tensorflow-cuda.txt"
    assert {"--replicas=2", "--device=gpu"} <= set(job.spec.command.split())


@pytest.mark.parametrize("workload", sorted(WORKLOADS.keys() - {"serve-torch"}))
def test_every_parameter_reaches_the_script(options, workload):
    defaults = WORKLOADS[workload].parameters().model_dump()
    assert defaults.items() <= dataclasses.asdict(options(workload)).items()


@pytest.mark.parametrize(("scaling", "sentences"), [("weak", [5, 5]), ("strong", [3, 2])])
def test_weak_keeps_the_batch_of_a_replica_and_strong_of_the_job(options, scaling, sentences):
    from nmt_task import make_task

    task = make_task(options(scaling=scaling, replicas=2, batch_size=5))
    first = [task.batches_of(replica)[0] for replica in range(2)]
    assert [len(batch.arrays[0]) for batch in first] == sentences
    source, backwards, _, target = first[0].arrays
    assert first[0].work == (source > 0).sum() + (target > 0).sum() < 2 * source.size
    words = source[0][source[0] > 0]
    assert list(source[0][backwards[0]][: len(words)]) == list(words[::-1])


def read_text(options, english, german):
    from corpus import from_text

    Path("en").write_bytes(english)
    Path("de").write_bytes(german)
    return np.stack(from_text(options(source_text="en", target_text="de", max_length=3), 6))


@pytest.mark.parametrize(
    "english",
    [
        b"\xef\xbb\xbfa b\nb c a\n",
        b"a b\r\nb c a\r\n",
        b"a\rb\nb c a",
        b" a\tb \nb  c a\n\n\n",
    ],
)
def test_text_as_people_save_it(options, english):
    clean = read_text(options, b"a b\nb c a\n", b"x\ny x\n")
    assert {(int((s > 0).sum()), int((t > 0).sum())) for s, t in zip(*clean, strict=True)} == {
        (2, 1),
        (3, 2),
    }
    assert (read_text(options, english, b"x\ny x\n") == clean).all()


@pytest.mark.parametrize(
    ("english", "message"),
    [
        (b"a\n", "not parallel: en ends before line 2"),
        (b"a\nb\nc\n", "not parallel: de ends before line 3"),
        (b"a b c d\n\n", "no pair of lines with 1 to max_length"),
        ("a\nb\n".encode("utf-16"), "en is not UTF-8"),
    ],
)
def test_text_that_is_not_a_corpus(options, english, message):
    with pytest.raises(SystemExit, match=message):
        read_text(options, english, b"x\ny\n")


@pytest.mark.parametrize(
    ("precision", "dtypes", "rounds", "accepted"),
    [
        ("tf32", {"float32"}, True, True),
        ("tf32", {"float32"}, False, False),  # a GPU from before Ampere
        ("fp32", {"float32"}, True, False),
        ("bf16", {"bfloat16", "float16"}, False, False),
    ],
)
def test_no_run_is_measured_under_another_precisions_label(
    options, capfd, precision, dtypes, rounds, accepted
):
    from verdict import Kernels, accept

    asked, kernels = (
        options("cnn-torch", gpus=1, precision=precision),
        Kernels(dtypes, set(), rounds),
    )
    if accepted:
        accept(kernels, asked)
        assert '"matmul_dtype": "tf32"' in capfd.readouterr().out
    else:
        with pytest.raises(SystemExit):
            accept(kernels, asked)
        assert f'"skip": "asked for {precision}' in capfd.readouterr().out


def test_a_sweep_that_changes_nothing_is_pointed_out(folder):
    plan(folder, loss_scale=[8, 16], bucket_mb=[1, 2])
    output = folder.run("scalestudy", "plan")
    assert "loss_scale is swept, but has no effect" in output
    assert "bucket_mb is swept" not in output
