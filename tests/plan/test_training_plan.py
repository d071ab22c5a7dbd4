"""What the planner makes of a built-in workload."""

import pytest

from helpers import CLUSTER, LAPTOP
from scalestudy.model.errors import InputError


def plan(folder, workload="nmt-torch", system=LAPTOP, scaling="strong", env=None, **parameters):
    keys = {"command": None, "workload": workload, "scaling": scaling, "env": env}
    return folder.plan(system, parameters={"threads": 1} | parameters, **keys)


def spec(*arguments, **keys):
    (job,) = plan(*arguments, **keys).jobs.values()
    return job.spec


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


def test_a_sweep_that_changes_nothing_is_pointed_out(folder):
    plan(folder, loss_scale=[8, 16], bucket_mb=[1, 2])
    output = folder.scalestudy("plan")
    assert "loss_scale is swept, but has no effect" in output
    assert "bucket_mb is swept" not in output
