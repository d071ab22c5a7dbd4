"""Set PyTorch's precision, and see what the kernels then really get."""

from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

import scalestudy_meter
from options import Options
from verdict import TF32_PROBE, Kernels

_PRODUCTS = {"mm", "addmm", "bmm", "baddbmm", "convolution"}
_FUSED_LSTMS = {"_cudnn_rnn": "cuDNN", "miopen_rnn": "MIOpen", "mkldnn_rnn_layer": "oneDNN"}


def set_precision(options: Options, device: torch.device) -> None:
    # By default cuDNN uses TF32, and matrix products do not.
    torch.backends.cuda.matmul.allow_tf32 = options.precision == "tf32"
    torch.backends.cudnn.allow_tf32 = options.precision == "tf32"
    on_gpu_in_bf16 = device.type == "cuda" and options.precision == "bf16"
    if on_gpu_in_bf16 and not torch.cuda.is_bf16_supported(including_emulation=False):
        scalestudy_meter.skip(f"{torch.cuda.get_device_name(device)} has no bf16")


def autocast(options: Options, device: torch.device) -> AbstractContextManager[Any]:
    dtype = getattr(torch, options.dtype) if options.is_mixed else None
    context: AbstractContextManager[Any] = torch.autocast(device.type, dtype, options.is_mixed)
    return context


class _Watch(TorchDispatchMode):
    """Below autocast. An output's dtype would mislead: a bf16 LSTM can return float32."""

    def __init__(self, kernels: Kernels) -> None:
        super().__init__()
        self.kernels = kernels

    def __torch_dispatch__(self, op: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = op.overloadpacket.__name__
        if name in _PRODUCTS or name in _FUSED_LSTMS:
            self.kernels.dtypes.add(str(args[0].dtype).removeprefix("torch."))
        if name in _FUSED_LSTMS:
            self.kernels.fused_lstms.add(_FUSED_LSTMS[name])
        return op(*args, **kwargs or {})


def watch_kernels(model: nn.Module, arrays: list[Tensor], options: Options) -> Kernels:
    """Of one forward pass, before training."""
    device, kernels = arrays[0].device, Kernels()
    try:
        with _Watch(kernels), autocast(options, device):
            model(*arrays)
    except RuntimeError as error:
        if not (options.is_mixed and "primitive descriptor" in str(error)):
            raise
        scalestudy_meter.skip(
            f"oneDNN has no fused LSTM in {options.precision} on this CPU; encoder: dynamic runs"
        )
    probe = torch.full((256, 256), TF32_PROBE, device=device)
    kernels.rounds_to_tf32 = (probe @ torch.eye(256, device=device))[0, 0].item() == 1
    return kernels
