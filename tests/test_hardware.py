import pynvml
import pytest

from scalestudy.measure import hardware

# Four cores of two hardware threads, numbered in the two usual ways.
SIBLINGS_APART = {cpu: str(cpu % 4) for cpu in range(8)}
SIBLINGS_ADJACENT = {cpu: str(cpu // 2) for cpu in range(8)}


def test_physical_cores_come_first_and_siblings_stay_together():
    assert hardware.divide_cpus(SIBLINGS_ADJACENT, 2, 2) == [[0, 2], [4, 6]]
    assert hardware.divide_cpus(SIBLINGS_APART, 2, 2) == [[0, 1], [2, 3]]
    assert hardware.divide_cpus(SIBLINGS_APART, 2, 4) == [[0, 1, 4, 5], [2, 3, 6, 7]]


@pytest.mark.parametrize(
    ("listed", "gpus"),
    [
        ("", []),
        ("NoDevFiles", []),
        ("2, 0,-1,1", ["2", "0"]),
        ("GPU-a1,MIG-b2", ["GPU-a1", "MIG-b2"]),
    ],
)
def test_cuda_visible_devices(listed, gpus):
    assert hardware.visible_gpus({"CUDA_VISIBLE_DEVICES": listed}) == gpus


def test_gpu_models_from_a_stand_in_for_the_driver(monkeypatch):
    def by_uuid(uuid):
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_FOUND)

    stand_in = {
        "nvmlInit": lambda: None,
        "nvmlShutdown": lambda: None,
        "nvmlDeviceGetCount": lambda: 2,
        "nvmlDeviceGetHandleByIndex": lambda index: index,
        "nvmlDeviceGetHandleByUUID": by_uuid,
        "nvmlDeviceGetName": ["T4", "A100"].__getitem__,
        "nvmlSystemGetDriverVersion": lambda: "580.1",
    }
    for name, function in stand_in.items():
        monkeypatch.setattr(pynvml, name, function)
    assert hardware.visible_gpus({}) == ["0", "1"]
    assert hardware.describe_gpus(["1", "GPU-gone"]) == (["A100", None], "580.1")
