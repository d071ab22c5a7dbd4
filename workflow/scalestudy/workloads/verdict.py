"""A run is skipped rather than measured under a label that its kernels do not deserve."""

from dataclasses import dataclass, field

import scalestudy_meter
from options import NmtOptions, Options

TF32_PROBE = 1 + 2**-14  # exact in fp32; 1 in TF32, which keeps ten bits


@dataclass
class Kernels:
    dtypes: set[str] = field(default_factory=set)  # of the matrix products' operands
    fused_lstms: set[str] = field(default_factory=set)
    rounds_to_tf32: bool = False


def accept(kernels: Kernels, options: Options) -> None:
    found = " and ".join(
        "tf32" if dtype == "float32" and kernels.rounds_to_tf32 else dtype
        for dtype in sorted(kernels.dtypes)
    )
    if found != ("tf32" if options.precision == "tf32" else options.dtype):
        # Autocast runs cuDNN's LSTM in float16, whichever dtype it is given.
        advice = "; encoder: dynamic runs" if kernels.fused_lstms and " and " in found else ""
        scalestudy_meter.skip(
            f"asked for {options.precision}, but matrix products run in {found}{advice}"
        )
    scalestudy_meter.record(matmul_dtype=found)
    if isinstance(options, NmtOptions):
        if any(map(options.is_fused, ("encoder", "decoder"))) and not kernels.fused_lstms:
            scalestudy_meter.skip(
                f"there is no fused LSTM in {options.precision} on this "
                f"{options.device.upper()}; encoder: dynamic runs"
            )
        scalestudy_meter.record(lstm_kernel=" and ".join(sorted(kernels.fused_lstms)) or "none")
