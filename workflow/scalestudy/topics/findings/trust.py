"""Findings that put a number itself in doubt."""

import math
import re
import statistics

from scipy.special import stdtrit

from scalestudy.config.catalog import WORKLOADS
from scalestudy.model.quantities import counted
from scalestudy.topics.findings.evidence import Evidence, Finding, typical
from scalestudy.topics.findings.resources import overloaded

_NOISY = 0.05  # a coefficient of variation, and the half-width to aim for
_SHARED = 0.2  # of the run's own CPUs
_BUSY_CORES = 0.5  # that others keep, on a node that is not idle
_USE_AN_IDLE_MACHINE = "use an idle machine, or exclusive: true under Slurm"
_FAR_SUPERLINEAR = 1.5  # caches often give a little
_MIXED = {"fp16": "float16", "bf16": "bfloat16", "tf32": "tf32"}
_A_DIMENSION = re.compile(
    r"batch_size|(hidden|vocab(ulary)?|embed(ding)?)(_size|_dim)?|channels|classes|d_model"
)


def stale(at: Evidence) -> Finding | None:
    if not any(run.run_id in at.stale for run in at.runs):
        return None
    runs = [run for member in at.series for run in member.runs]
    changes = [at.stale[run.run_id] for run in runs if run.run_id in at.stale]
    names = ", ".join(dict.fromkeys(name for changed in changes for name in changed))
    evidence = f"{names} changed after {len(changes)} of the series' {counted(len(runs), 'run')}"
    if at.mixes_old_and_new:
        evidence += ", so the curve mixes runs from before and after"
    return Finding(None, evidence, "Measure the stale runs again after `scalestudy retry --stale`")


def noisy(at: Evidence) -> Finding | None:
    if at.mixes_old_and_new:
        return None
    values = [run.value for run in at.runs if run.value is not None]
    spread = statistics.stdev(values) / statistics.fmean(values) if len(values) > 1 else 0
    taken = typical(run.other_load_share for run in at.usage)
    beside = typical(run.other_load_cores for run in at.usage)
    # A generator without a core of its own is load that we brought.
    is_ours = any(record.served and record.served.shared_cores for record in at.records)
    # Others cannot disturb a program that mostly waits.
    wants_them = (at.runnable_threads or 0) > (at.cores or 0) / 2
    is_shared = (taken or 0) > _SHARED and wants_them and not is_ours
    suspect = at.scaling.suspect
    if (overloaded(at) and suspect) or (spread <= _NOISY and not is_shared and not suspect):
        return None
    evidence, advice = [], []
    if suspect:
        evidence.append(f"it is {suspect}")
        advice.append("measure it again, or exclude it")
    if spread > _NOISY:
        evidence.append(f"its {len(values)} runs vary by {spread:.0%}")
        needed = f"±{_NOISY:.0%} needs {max(_repetitions_for(spread), len(values))} repetitions"
        advice.append("a larger budget allows more repetitions" if at.study.budget else needed)
    crowded = [own for run in at.usage if (own := run.other_load_cores or 0) > _BUSY_CORES]
    if is_shared or (beside or 0) > _BUSY_CORES:
        evidence.append(
            f"the node was shared: others kept {beside:.1f} cores busy, "
            f"and took {taken:.0%} of its own"
        )
        advice.append(_USE_AN_IDLE_MACHINE)
    elif crowded:
        evidence.append(
            f"the node was shared during {counted(len(crowded), 'run')}: others kept up to "
            f"{max(crowded):.1f} cores busy"
        )
        advice.append(_USE_AN_IDLE_MACHINE)
    elif beside is not None:
        evidence.append("the node was otherwise idle")
    cost = min(max(spread, (taken or 0) * is_shared, 0.5 * bool(suspect)), 1)
    sentence = "; ".join(advice)
    return Finding(cost, "; ".join(evidence), sentence[0].upper() + sentence[1:])


def _repetitions_for(spread: float) -> int:
    count = max(math.floor((1.96 * spread / _NOISY) ** 2), 2)
    while stdtrit(count - 1, 0.975) * spread / math.sqrt(count) > _NOISY:
        count += 1
    return count


def superlinear(at: Evidence) -> Finding | None:
    efficiency = at.scaling.efficiency
    if not (at.is_last and efficiency) or (efficiency.low or efficiency.value) <= _FAR_SUPERLINEAR:
        return None
    if at.mixes_old_and_new:
        return None
    study = at.study
    advice = "Check that the points do the work that you think, and what the baseline lacks"
    if study.kind.grows_work and not study.metric.is_rate:
        advice = f"If the problem does not grow with {study.scale}, set scaling to strong"
    return Finding(None, f"efficiency is {efficiency.value:.0%}, far above linear scaling", advice)


def mixed_hardware(at: Evidence) -> Finding | None:
    """Between the points of a comparison, it may be what is compared."""
    if at.study.kind.is_numeric and not at.is_last:
        return None
    compared = at.series if at.study.kind.is_numeric else [at]
    runs = [run for member in compared for run in member.runs]
    for key, models in {
        "constraint": {model for run in runs for model in run.cpu_model},
        "gpu_type": {model for run in runs for model in run.gpu_model},
    }.items():
        if len(models) > 1:
            evidence = (
                f"the runs that are compared had {len(models)} kinds: {'; '.join(sorted(models))}"
            )
            return Finding(None, evidence, f"Fix the kind with {key}, and measure again")
    return None


def precision_not_applied(at: Evidence) -> Finding | None:
    precision = at.point.get("precision", "").lower()
    if precision not in _MIXED:
        return None
    dtypes = {dtype for run in at.runs if (dtype := run.reported.get("matmul_dtype"))}
    if dtypes and not any(precision in name or _MIXED[precision] in name for name in dtypes):
        evidence = f"its matrix products ran in {', '.join(sorted(dtypes))}"
        return Finding(None, evidence, "Run the forward pass under autocast")
    share = at.breakdown.tensor_core_share if at.breakdown else None
    odd = _odd_dimensions(at)
    padding = "Pad them to multiples of 8"
    if share is not None and share < 0.1:
        evidence = f"only {share:.0%} of its kernels' time was on Tensor Cores"
        advice = padding if odd else "Run the forward pass under autocast, on Volta or later"
        return Finding(None, "; ".join(filter(None, [evidence, odd])), advice)
    skipped, steps = at.reported("skipped_steps"), typical(run.steps for run in at.runs)
    if skipped and steps and skipped > max(0.1 * steps, 3):
        evidence = f"{skipped:g} steps overflowed and were skipped, beside {steps:g} timed ones"
        return Finding(
            min(skipped / steps, 1), evidence, "Start from a lower loss scale, or use bf16"
        )
    speedup = at.scaling.speedup
    gains = at.study.scale == "precision" and speedup and speedup.value >= 1.5
    return Finding(None, odd, padding) if odd and not gains and (share or 0) < 0.3 else None


def _odd_dimensions(at: Evidence) -> str:
    workload = at.spec and at.spec.workload
    fields = WORKLOADS[workload].parameters.model_fields if workload else {}
    sizes = {name: str(field.default) for name, field in fields.items()} | dict(at.point)
    odd = [
        f"{n}={text}"
        for n, text in sizes.items()
        if _A_DIMENSION.fullmatch(n) and text.isdecimal() and int(text) % 8
    ]
    return (
        f"a GPU's Tensor Cores work best on multiples of 8, and it has {', '.join(odd)}"
        if odd
        else ""
    )
