"""Rules that span several keys of a study."""

import math
import re
from collections import Counter
from collections.abc import Iterator

from scalestudy.config.attach import attach_faults
from scalestudy.config.catalog import WORKLOADS
from scalestudy.config.estimates import estimate_faults
from scalestudy.config.folders import folder_faults
from scalestudy.config.models import NAME_PATTERN, Study
from scalestudy.config.names import folder_names, names_in_formulas, parameter_names, series_names
from scalestudy.config.revisions import revision_faults
from scalestudy.config.searches import pattern_faults, search_faults
from scalestudy.model import placeholders
from scalestudy.model.column_names import size_named
from scalestudy.model.errors import InputError, closest, suggest
from scalestudy.model.outline import COLUMN, LOAD_NAMES
from scalestudy.model.placeholders import PORT, PROFILE_DIR, SHAPE_NAMES
from scalestudy.model.values import as_text

_SOURCES = ("workload", "command", "table", "profiles", "logs")
_IMPORT_KEYS = {"scale", "scaling", "series", "exclude", "predict", "forecast", "plot", "credit"}
_IMPORT_KEYS |= {"budget", "parameters"}
_TABLE_KEYS = _IMPORT_KEYS | {"table", "metric"}
_PROFILES_KEYS = _IMPORT_KEYS | {"profiles", "metadata", "regions"}
_LOGS_KEYS = _IMPORT_KEYS | {"logs", "metric", "values", "check"}
_REQUEST_KEYS = {"ready", "path", "method", "headers", "body", "body_file"}
_SET_BY_THE_SHAPE = {"CUDA_VISIBLE_DEVICES", "RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"}
_LAUNCHER = re.compile(
    r"\b(mpirun|mpiexec|srun|torchrun|deepspeed|horovodrun|accelerate launch|"
    r"torch\.distributed\.(?:run|launch))\s"
)

Fault = tuple[str, str]  # a key below the study, and what is wrong with it


def check_study(where: str, study: Study) -> None:
    sources = [key for key in _SOURCES if getattr(study, key)]
    if len(sources) != 1:
        found = " and ".join(sources) or "none"
        raise InputError(
            f"{where}: needs exactly one of workload, command, table, profiles and logs; "
            f"has {found}"
        )
    of_imports = {"table": _table_faults, "profiles": _profiles_faults, "logs": _logs_faults}
    of_source = of_imports.get(sources[0], _run_faults)
    of_metric = attach_faults if study.framework and study.command else _metric_faults
    kinds = (
        *(of_source, of_metric, search_faults),
        *(_exclude_faults, _regions_faults, _forecast_faults, estimate_faults),
    )
    faults = [fault for kind in kinds for fault in kind(study)]
    if faults:
        raise InputError("\n".join(f"{where}.{key}: {message}" for key, message in faults))


def program_templates(study: Study) -> dict[str, str]:
    """By key, the texts through which a parameter can reach the program."""
    texts = {key: getattr(study, key) for key in ("command", "wrapper", "setup", "python", "build")}
    texts |= {f"inputs.{name}": f"{name} {path}" for name, path in study.inputs.items()}
    texts |= {f"env.{name}": as_text(value) for name, value in study.env.items()}
    if load := study.load:
        texts |= {f"load.{key}": getattr(load, key) for key in _REQUEST_KEYS - {"headers"}}
        texts |= {f"load.headers.{name}": text for name, text in load.headers.items()}
    return {key: text for key, text in texts.items() if text}


def names_in_all(templates: dict[str, str]) -> set[str]:
    return {name for text in templates.values() for name in placeholders.names_in(text)}


def request_templates(study: Study) -> dict[str, str]:
    return {
        f"{block}.{key}": " ".join(value) if isinstance(value, list) else str(value)
        for block in ("resources", "cluster")
        for key, value in getattr(study, block).model_dump(exclude_none=True).items()
    }


def _table_faults(study: Study) -> Iterator[Fault]:
    for key in sorted(study.model_fields_set - _TABLE_KEYS):
        yield key, "has no meaning for a table, where nothing is run; remove it"
    if not (study.metric and study.metric.column):
        yield "metric.column", "is required: the table's column that holds the measurements"
        return
    given = study.metric.column
    measured = given if isinstance(given, list) else [given]
    if isinstance(given, list) and study.scale == COLUMN and study.kind.is_numeric:
        yield from _size_faults(measured)
    columns = [study.scale, *study.series, *measured]
    if len({column.lower() for column in columns}) < len(columns):
        yield "series", "scale, series and metric.column must all name different columns"


def _size_faults(names: list[str]) -> Iterator[Fault]:
    sizes = {name: size_named(name) for name in names}
    for name, named in sizes.items():
        if not (named and 0 < named[0] < math.inf):
            fault = "is not a size, as scale: column needs it to be"
            yield "metric.column", f'"{name}" {fault}; name the columns like 4, or 4 GPUs'
    if len(resources := {named[1] for named in sizes.values() if named and named[1]}) > 1:
        yield "metric.column", f"counts {' and '.join(sorted(resources))}; sizes need one unit"


def _profiles_faults(study: Study) -> Iterator[Fault]:
    for key in sorted(study.model_fields_set - _PROFILES_KEYS):
        yield key, "has no meaning for profiles made elsewhere; remove it"
    for key, name in [("scale", study.scale), *(("series", name) for name in study.series)]:
        if not re.match(NAME_PATTERN, name):
            yield key, f'"{name}" is not a plain name; choose one, and map it under metadata'
    named = placeholders.names_in(study.profiles or "")
    if study.scale not in {*named, *study.metadata} and closest(study.scale, named, 0.75):
        yield "scale", f'"{study.scale}" is not in profiles; {suggest(study.scale, named)}'


def _logs_faults(study: Study) -> Iterator[Fault]:
    for key in sorted(study.model_fields_set - _LOGS_KEYS):
        yield key, "has no meaning for logs of runs made elsewhere; remove it"
    if not (study.metric and study.metric.pattern):
        yield "metric.pattern", "is required: a log does not say how long its run took otherwise"
    named = sorted(placeholders.names_in(study.logs or ""))
    for key, name in [("scale", study.scale), *(("series", name) for name in study.series)]:
        if name not in named:
            advice = suggest(name, named) if named else f"write it there as {{{name}}}"
            yield key, f'"{name}" is not in the path of logs; {advice}'


def _exclude_faults(study: Study) -> Iterator[Fault]:
    known = parameter_names(study)
    for entry in study.exclude:
        if not entry.get("reason") or len(entry) < 2:
            yield "exclude", "each entry needs a point and a reason: {replicas: 1, reason: no MPI}"
        for name in sorted(entry.keys() - {"reason", *known}):
            yield "exclude", f'"{name}" is not a parameter; {suggest(name, known)}'


def _regions_faults(study: Study) -> Iterator[Fault]:
    if "regions" in study.model_fields_set and not (study.profile or study.profiles or study.table):
        yield "regions", "needs profile: true"
    swept = [*series_names(study), study.scale]
    for name in study.regions.parameters:
        if name not in swept:
            yield "regions.parameters", f'"{name}" is not swept; {suggest(name, swept)}'
        elif not all(type(v) in (int, float) and v > 0 for v in study.parameters.get(name, [])):  # type: ignore[operator]
            yield "regions.parameters", f'"{name}" must be a list of numbers above zero'


def _forecast_faults(study: Study) -> Iterator[Fault]:
    if study.scaling == "compare":
        for key in sorted(study.model_fields_set & {"predict", "forecast", "budget"}):
            yield key, "has no meaning with scaling: compare, which has no model; remove it"
        return
    asked = study.forecast
    if study.scale in SHAPE_NAMES and not all(size.is_integer() for size in asked.sizes):
        yield "forecast.sizes", f"needs whole numbers of {study.scale}"
    if asked.work and asked.runs:
        yield "forecast.runs", "and forecast.work are both given; keep one"
    if asked.price and len(asked.price.model_dump(exclude_none=True)) != 1:
        yield "forecast.price", "needs exactly one of core_hour, gpu_hour and node_hour"
    swept = [*series_names(study), study.scale]
    for name in asked.choose or []:
        if name not in swept:
            yield "forecast.choose", f'"{name}" is not swept; {suggest(name, swept)}'
    for key in ("deadline", "sizes") if study.scaling == "size" else ():
        if getattr(asked, key) not in (None, []):
            yield f"forecast.{key}", "has no meaning with scaling: size, where no size is chosen"


def _run_faults(study: Study) -> Iterator[Fault]:
    declared = [*study.parameters, *study.derived]
    if study.metadata:
        yield "metadata", "is for profiles made elsewhere; remove it"
    if PROFILE_DIR in declared:
        yield f"parameters.{PROFILE_DIR}", "is set by profile: true; choose another name"
    if study.series:
        yield "series", "is for tables; here every other list under parameters makes series"
    yield from _scale_faults(study)
    for name, values in study.parameters.items():
        text, count = Counter(map(as_text, values)).most_common(1)[0]
        if count > 1:
            yield f"parameters.{name}", f"lists {text} twice; use repetitions to repeat a point"
        if name in study.derived:
            yield f"derived.{name}", "is also under parameters; keep one"
    for name in declared:
        if name.lower() in (*SHAPE_NAMES, "replica") and name not in SHAPE_NAMES:
            advice = suggest(name, SHAPE_NAMES)
            yield f"parameters.{name}", f"would not shape the job under this name; {advice}"
    for name in sorted(_SET_BY_THE_SHAPE & set(study.env)):
        yield f"env.{name}", "is set for each run; use the parameters replicas and gpus instead"
    templates = program_templates(study) | request_templates(study)
    for key, template in templates.items():
        try:
            has_folder = study.profile and key.startswith(("command", "wrapper", "setup", "env."))
            has_port = study.load is not None and key.startswith(("command", "wrapper", "env."))
            known = declared + [PROFILE_DIR] * has_folder + [PORT] * has_port
            placeholders.check(template, known, folder_names(study))
        except ValueError as error:
            yield key, str(error)
    yield from _load_faults(study, declared)
    yield from _stop_faults(study)
    yield from folder_faults(study, templates)
    yield from revision_faults(study, program_templates(study))
    launcher = _LAUNCHER.search(study.command or "")
    if study.workload:
        yield from _workload_faults(study, study.workload, names_in_all(templates))
    elif study.attach == "mpi" and study.launch in (None, "each"):
        yield "launch", "attach: mpi needs launch: mpi, or once if the command calls mpirun itself"
    elif "gpus" in declared and "replicas" not in declared and study.launch is None:
        yield (
            "launch",
            "is required with gpus and no replicas: each or mpi start a process a GPU, "
            "once starts one process with them all",
        )
    elif launcher and study.launch is None and {"replicas", "nodes"} & set(declared):
        yield (
            "launch",
            f"is required, since {launcher[1]} starts workers of its own and would be started "
            "once a replica; launch: once starts it once",
        )


def _stop_faults(study: Study) -> Iterator[Fault]:
    keys = [key for key in ("attach", "stop_after") if getattr(study, key)]
    if study.load:
        yield from ((key, "has no meaning for a server; remove it") for key in keys)
    elif study.workload:
        advice = "times itself, for as many steps as its parameter steps says; remove it"
        yield from ((key, f"{study.workload} {advice}") for key in keys)
    elif study.stop_after and study.attach == "mpi":
        yield "stop_after", "would end the ranks before they report their MPI calls; remove it"
    elif keys == ["stop_after"] and not (study.metric and study.metric.meter):
        yield "stop_after", "needs steps to count: set attach, or metric.meter"


def _load_faults(study: Study, declared: list[str]) -> Iterator[Fault]:
    if (load := study.load) is None:
        return
    if study.workload not in (None, "serve-torch"):
        yield "load", f"{study.workload} is no server; remove it"
        return
    if len(set(LOAD_NAMES) & set(declared)) != 1:
        yield "parameters", "needs one of concurrency (clients that wait) and rate (requests/s)"
    for name in sorted({PORT, "nodes"} & set(declared)):
        yield f"parameters.{name}", "a server runs on one node, at a free port; remove it"
    if study.launch != "once":
        yield "launch", "a server is started once, and starts its own workers; remove it"
    for key in ("metric", "profile"):
        if getattr(study, key):
            yield key, "has no meaning for a server, which is measured by its load; remove it"
    if study.workload:
        for key in sorted(_REQUEST_KEYS & load.model_fields_set):
            yield f"load.{key}", "serve-torch has its own request; remove it"
    for key in () if study.workload else ("ready", "path"):
        if getattr(load, key) is None:
            yield f"load.{key}", f"is required. {type(load).model_fields[key].description}"
    if load.body and load.body_file:
        yield "load.body", "and body_file are both given; keep one"
    for key, text in {"operations": load.operations, "bytes": load.bytes}.items():
        is_number = re.fullmatch(r"\d*\.?\d+(e\+?\d+)?", text or "1") and float(text or 1) > 0
        if not is_number and text not in [f"{{{name}}}" for name in declared]:
            yield f"load.{key}", f'should be a number above zero or a {{parameter}}, not "{text}"'


def _scale_faults(study: Study) -> Iterator[Fault]:
    if study.scale in study.derived:
        yield "scale", f'"{study.scale}" is derived; list it under parameters and derive the others'
    elif study.scale not in study.parameters:
        yield (
            "scale",
            f'"{study.scale}" is not a parameter; {suggest(study.scale, study.parameters)}',
        )
    elif study.scaling != "compare":
        values = study.parameters[study.scale]
        wrong = [v for v in values if isinstance(v, bool | str | list) or v <= 0]
        if wrong:
            yield (
                f"parameters.{study.scale}",
                f"{study.scaling} scaling needs a list of numbers above zero, such as [1, 2, 4], "
                f'not "{as_text(wrong[0])}"; for other values use scaling: compare',
            )
        elif len(set(map(as_text, values))) == len(values) > len(set(map(float, values))):  # type: ignore[arg-type]
            yield f"parameters.{study.scale}", "lists one number in two spellings; keep one"


def _workload_faults(study: Study, workload: str, in_templates: set[str]) -> Iterator[Fault]:
    known = [*SHAPE_NAMES, *WORKLOADS[workload].parameters.model_fields]
    known += LOAD_NAMES if study.load else []
    used = in_templates | names_in_formulas(study)
    for block in ("parameters", "derived"):
        for name in getattr(study, block):
            if name not in known and name not in used:
                yield f"{block}.{name}", f"{workload} has no such parameter; {suggest(name, known)}"
    if study.load:
        return
    if study.metric:
        yield "metric", f"{workload} reports its own metric; remove it"
    if study.launch not in (None, "each"):
        yield "launch", f"{workload} decides how it is started; remove it"


def _metric_faults(study: Study) -> Iterator[Fault]:
    metric = study.metric
    if metric is None or study.workload:
        return
    if metric.work:
        yield "metric.work", "needs attach: torch or attach: keras"
    if metric.kind == "throughput" and metric.unit is None:
        yield "metric.unit", "is required for a throughput: words/s, say"
    if study.table:
        for key in sorted(
            metric.model_fields_set & {"pattern", "file", "meter", "warmup", "ranks"}
        ):
            yield f"metric.{key}", "has no meaning for a table; remove it"
    elif metric.column:
        yield "metric.column", "is for tables; a command's metric is found by pattern"
    elif metric.meter:
        for key in sorted(metric.model_fields_set & {"pattern", "file", "warmup"}):
            yield f"metric.{key}", "has no meaning with meter, which has its own warmup; remove it"
        if metric.ranks == "max":
            yield "metric.ranks", "with meter, the ranks' work is summed, or the first one's taken"
        if metric.kind == "time" and metric.unit not in (None, "s"):
            yield "metric.unit", "with meter, a time is that of a step, in s; remove it"
    elif metric.pattern:
        yield from pattern_faults("metric.pattern", metric.pattern, "the number")
    elif metric.file:
        yield "metric.pattern", "is required with metric.file, to find the number in it"
    elif metric.kind != "time" or metric.unit not in (None, "s") or metric.warmup or metric.ranks:
        yield (
            "metric.pattern",
            "is required, or meter or attach; else the metric is wall time, in s",
        )
