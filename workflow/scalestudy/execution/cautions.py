"""What a config may say, but is often a slip that leads to a wrong figure."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from scalestudy.config.checks import names_in_all, program_templates, request_templates
from scalestudy.config.models import Config, Study
from scalestudy.config.names import names_in_formulas
from scalestudy.execution.folder_cautions import (
    about_folders,
    about_shared_files,
    names_in_inputs,
    specs_of,
)
from scalestudy.execution.systems import Site
from scalestudy.model.errors import closest
from scalestudy.model.outline import Outline, exclusion
from scalestudy.model.placeholders import CHECKOUT, PROFILE_DIR, SHAPE_NAMES, names_in
from scalestudy.model.quantities import show_seconds, some_of
from scalestudy.model.values import Value, as_text, normal
from scalestudy.plan import identity, sweep
from scalestudy.plan.planner import Plan
from scalestudy.readers.profiles import pattern
from scalestudy.readers.table import ImportedTable, read_table
from scalestudy.store.records import Spec


def warnings(config: Config, plan: Plan, site: Site) -> Iterator[str]:
    names, values = set(config.studies), set()  # of all studies, since they often share a `plot`
    for name, study in config.studies.items():
        planned = plan.studies[name]
        points: Sequence[Mapping[str, Value]]
        if study.table:
            table = read_table(planned)
            found, points = [*_about_table(table)], [row.parameters for row in table.measurements]
        elif study.profiles or study.logs:
            matches = pattern.find(planned)
            points = list(matches.files.values())
            found = [
                f"{path} is left out, since its name has no number for {{{study.scale}}}"
                for path in matches.passed_over[:5]
            ]
            found += _about_lone_points(planned, points) if study.logs else []
        else:
            points, specs = sweep.points(f"studies.{name}", study), specs_of(planned, plan)
            found = [
                *_about_parameters(study, site, specs),
                *about_folders(study, specs),
                *_about_shape(study, site),
                *_about_load(study),
                *_about_nsys(study),
                *_about_time_limits(planned, plan, site),
            ]
        found += _about_exclusions(planned, points)
        names.update(planned.parameters)
        for parameter, text in {(n, as_text(v)) for point in points for n, v in point.items()}:
            names.add(f"{parameter}={text}")
            values.add(text)
        yield from (f"warning: studies.{name}: {warning}" for warning in found)
    yield from (f"warning: studies.{name}: {text}" for name, text in about_shared_files(plan))
    for name, planned in plan.studies.items():
        yield from (
            f"warning: studies.{name}.plot.{fault}" for fault in _about_plot(planned, names, values)
        )


def _about_plot(study: Outline, names: set[str], values: set[str]) -> Iterator[str]:
    ordered = [normal(as_text(value)) for value in study.plot.order]
    for key, what, given, known in (
        ("labels", "nothing", study.plot.labels, names | values),
        ("order", "no value", ordered, set(map(normal, values))),
    ):
        for word in given:
            if word not in known:
                near = closest(word, sorted(known))
                fault = f'{key}: {what} is called "{word}"'
                yield f'{fault}; did you mean "{near}"?' if near else fault


def _about_exclusions(study: Outline, points: Sequence[Mapping[str, Value]]) -> Iterator[str]:
    for entry in study.exclude:
        is_known = all(entry.keys() <= {"reason", *point} for point in points)
        if is_known and not any(exclusion([entry], point) for point in points):
            yield f'the exclusion for "{entry["reason"]}" matches no point'


def _about_lone_points(study: Outline, points: Sequence[Mapping[str, Value]]) -> Iterator[str]:
    distinct = set(map(study.point, points))
    if len({point.scaled for point in distinct}) == 1:
        return
    if len(distinct) == len({point.series for point in distinct}):
        yield (
            f"each series has one point, since its path's parameters change with {study.scale}; "
            "list under series only those that tell curves apart, or write series: []"
        )


def _about_table(table: ImportedTable) -> Iterator[str]:
    yield from table.warnings
    if hidden := table.hidden_lines:
        rows = some_of(list(map(str, hidden)), 5)
        yield f"the sheet's hidden rows count too ({rows}); to leave them out, delete them"
    yield from table.about_series


def _about_parameters(study: Study, site: Site, specs: list[Spec]) -> Iterator[str]:
    used = identity.names_that_reach_the_program(study) | names_in_formulas(study)
    used |= names_in_inputs(specs)
    if study.inputs and not any(spec.inputs for spec in specs):  # a pack lacks them
        used |= set(study.parameters)
    if study.repository and any(CHECKOUT in names_in(path) for path in study.inputs.values()):
        used |= set(study.parameters)  # they are not there yet
    if site.system.cluster:
        used |= names_in_all(request_templates(study))
    for name, values in study.parameters.items():
        if len(values) > 1 and name not in used:
            yield f"{name} is swept but never used, so its points all run the same thing"
    yield from _without_effect(study) if study.workload else []
    for name in ("source_text", "target_text") if study.workload and not study.setup else ():
        for path in study.parameters.get(name, []):
            if path and not Path(str(path)).is_file():
                yield f'{name}: there is no file "{path}" here; paths start at the study folder'
    shell = f"{study.setup or ''}\n{study.wrapper or ''}\n{study.command or ''}"
    for name in [*study.parameters, *study.derived]:
        is_set = name in study.env or re.search(rf"\b{name}=|\bfor {name}\b", shell)
        if not is_set and re.search(rf"\$\{{?{name}\b", shell):
            yield f"${name} is a shell variable, and empty; the parameter is {{{name}}}"


def _about_nsys(study: Study) -> Iterator[str]:
    wrapper = study.wrapper or ""
    if not (study.profile and re.search(r"\bnsys +profile\b", wrapper)):
        return
    example = f"-o {{{PROFILE_DIR}}}/%h-%p"
    if PROFILE_DIR not in names_in(wrapper):
        yield f"nsys slows the timed runs too, and its reports are not read; give it {example}"
    elif (
        study.launch != "once"
        and not re.search(r"[%$]", wrapper)
        and any(count != 1 for count in study.parameters.get("replicas", []))
    ):
        yield f"every rank's nsys would write the same report; give it {example}"


def _without_effect(study: Study) -> Iterator[str]:
    values = study.parameters
    scalings = values.get("loss_scaling", ["auto"])
    scales = any(s in ("dynamic", "static") for s in scalings) or (
        "auto" in scalings and "fp16" in values.get("precision", [])
    )
    packs = "replicated" in values.get("variable_update", ["replicated"])
    for name, acts in {
        "loss_scale": scales,
        "bucket_mb": packs,
        "gradient_repacking": packs,
    }.items():
        if len(values.get(name, [])) > 1 and not acts:
            needs = "loss scaling" if name == "loss_scale" else "variable_update: replicated"
            yield f"{name} is swept, but has no effect without {needs}"


def _about_time_limits(study: Outline, plan: Plan, site: Site) -> Iterator[str]:
    """A warning only, since a quality of service can lift a partition's limit."""
    specs = [plan.jobs[run.run_id].spec for run in study.runs if run.run_id in plan.jobs]
    for shape, request in {(own.shape, own.request) for own in specs if site.system.cluster}:
        kinds = site.system.likely_nodes(shape, request)
        limits = [kind.time_limit_s or math.inf for kind in kinds]
        if (request.time_s or 0) > (most := max(limits, default=math.inf)):
            yield f"time is over the limit of partition {kinds[0].partition}, {show_seconds(most)}"
            return


def _about_load(study: Study) -> Iterator[str]:
    is_told = "replicas" in names_in_all(program_templates(study))
    if study.load and study.command and "replicas" in study.parameters and not is_told:
        yield "the command has no {replicas}, so the server gets more cores and no more workers"


def _about_shape(study: Study, site: Site) -> Iterator[str]:
    shaped = {*study.parameters, *study.derived} & set(SHAPE_NAMES)
    if study.attach == "mpi" and not study.profile:
        yield "attach: mpi observes only a point's profiled run; add profile: true"
    if not shaped and study.kind.scales_resources:
        yield "every run gets one core; declare threads or replicas to give it more"
    is_threaded = study.scale == "threads" and not (study.derived or study.load or study.workload)
    if (
        study.kind.grows_work
        and is_threaded
        and not (study.metric and study.metric.kind == "throughput")
    ):
        yield "scaling is weak, so the speedups assume that the program's work grows with threads"
    has_several = "gpus" in study.derived or study.parameters.get("gpus", [0]) not in ([0], [1])
    if study.launch == "once" and has_several and not shaped & {"replicas", "threads"}:
        yield "all workers share one core; give each GPU its own with derived: {replicas: gpus}"
    has_gpus = any(kind.gpu_count for kind in site.system.nodes)
    if has_gpus and site.system.cluster is None and "gpus" not in shaped:
        yield "runs see none of this machine's GPUs; declare gpus to give them some"
