"""runs.csv: one row a run, whether measured here or imported."""

from collections import Counter
from collections.abc import Iterable, Iterator

from scalestudy.readers.runs import RunState, read_run
from scalestudy.readers.table import read_table
from scalestudy.study import digests
from scalestudy.study.outline import StudyPlan
from scalestudy.study.placeholders import as_text
from scalestudy.study.records import Record
from scalestudy.study.tables import RUNS_TABLE, Row


def collect(study: StudyPlan) -> None:
    if study.table:
        rows = list(_imported(study))
    else:
        rows = [_measured(read_run(run, study.metric), study.metric.unit) for run in study.runs]
    RUNS_TABLE.write(study.runs_csv, study.parameters, rows)


def _imported(study: StudyPlan) -> Iterator[Row]:
    repetitions: Counter[tuple[str, ...]] = Counter()
    for measurement in read_table(study).measurements:
        point = tuple(measurement.parameters.values())
        repetitions[point] += 1
        cells = {
            "run_id": f"line-{measurement.line}",
            "repetition": repetitions[point],
            "status": "ok",
            "value": measurement.value,
            "unit": study.metric.unit,
        }
        yield Row(measurement.parameters, cells)


def _measured(state: RunState, unit: str) -> Row:
    cells = {
        "run_id": state.run.run_id,
        "repetition": state.run.repetition,
        "status": state.status,
        "value": state.value,
        "unit": unit,
        "cause": state.cause,
        "samples": state.samples or None,
    }
    if record := state.record:
        cells |= {
            "notes": _distinct(record.notes),
            "wall_time_s": record.wall_time_s,
            "ranks": len(record.ranks) or None,
            "hosts": _distinct(rank.node for rank in record.ranks),
            "cpu_model": _distinct(rank.cpu_model for rank in record.ranks),
            "gpu_model": _distinct(model for rank in record.ranks for model in rank.gpu_models),
            "started_at": record.started_at,
            "slurm_job_id": record.slurm_job_id,
            "git_commit": record.git_commit,
            "software_digest": _software_digest(record),
        }
    return Row({name: as_text(value) for name, value in state.run.parameters.items()}, cells)


def _software_digest(record: Record) -> str | None:
    return digests.of_data([record.programs, record.versions])[:8] if record.versions else None


def _distinct(texts: Iterable[str | None]) -> str:
    return "; ".join(dict.fromkeys(filter(None, texts)))
