"""How a study's runs stand: what failed, what is missing, and what that leaves to do."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from scalestudy.model.outline import Outline
from scalestudy.model.quantities import counted
from scalestudy.model.rows import Point
from scalestudy.model.status import FAILURES, INTERRUPTIONS
from scalestudy.render import labels
from scalestudy.store.states import read_run
from scalestudy.topics.budget import sentences as budget
from scalestudy.topics.budget.rows import read_balance
from scalestudy.topics.regions.rows import PROFILES
from scalestudy.topics.runs.remedies import ENDINGS, remedy
from scalestudy.topics.runs.rows import RunRow

_MOST_POINTS, _MOST_LOGS = 3, 8


class Standing:
    def __init__(self, study: Outline, timed: Sequence[RunRow]) -> None:
        self._study, self._runs = study, [*timed, *_profiled(study)]
        # That a batch is too large is a result, of which the answer speaks elsewhere.
        statuses = {run.run_id: run.status for run in self._runs}
        self._too_large = study.too_large_batches(statuses)
        self.balance = read_balance(study)
        self.cut_off = [run for run in self._runs if run.run_id in study.cut_off]
        expected = {*self._too_large, *study.cut_off, *study.dropped}
        self._runs = [run for run in self._runs if run.run_id not in expected]
        self._planned = [run for run in self._runs if run.status != "skipped"]
        self._counted = [run for run in self._planned if run.status == "ok"]
        self.failed = [run for run in self._runs if run.status in FAILURES and study.is_run_here]
        self.open = [r for r in self._runs if r.status in ("pending", "running", *INTERRUPTIONS)]
        self.left_out = [run for run in self._runs if run.status == "failed" and study.logs]
        self.failed_rows = [run for run in self._runs if run.status == "failed" and study.table]
        failed_runs = {run.run_id for run in self.failed}
        self.unread = [
            profile
            for profile in PROFILES.read(study)
            if profile.status == "failed" and profile.source not in failed_runs
        ]

    @property
    def has_budget_left(self) -> bool:
        return self.balance is not None and self.balance.state == "open"

    @property
    def lacks_budget(self) -> bool:
        return self.balance is not None and self.balance.state == "too_small"

    def about_the_budget(self) -> Iterator[str]:
        if self.balance:
            yield from budget.sentences(self._study, self.balance, may_end=not self.open)

    def summary(self) -> str:
        """It follows the status."""
        total = len(self._planned) + len(self.cut_off)
        if self.failed:
            return f"{len(self.failed)} of {counted(total, 'run')} failed"
        if self.open:
            has = "has" if len(self.open) == 1 else "have"
            return f"{len(self.open)} of {counted(total, 'run')} {has} not been measured"
        if not self._counted:
            return "no point has been measured"
        if self.has_budget_left:
            return "the budget allows more runs"
        if not self._study.is_run_here:
            return f"this rests on {counted(len(self._counted), 'imported measurement')}"
        fitted = " whose batch fitted" if self._too_large else ""
        if self.cut_off:
            return f"{len(self._planned)} of {counted(total, 'run')}{fitted} ended well"
        return (
            f"the one run{fitted} ended well"
            if total == 1
            else f"all {total} runs{fitted} ended well"
        )

    def details(self) -> Iterator[str]:
        yield from self._failures()
        for point, (run, *_) in list(_by_point(self.cut_off).items())[:_MOST_POINTS]:
            yield (
                f"At {labels.place(self._study, point)}, a run was stopped to keep within the "
                f"budget: {(run.cause or 'it ran out of time').rstrip('.')}."
            )
        if self.open:
            counts = Counter(
                run.status.replace("node_failed", "lost with a node") for run in self.open
            )
            listed = labels.listed(
                [f"{count} {status}" for status, count in sorted(counts.items())]
            )
            rest = "; this is what the others show" if self._counted else ""
            yield f"Some runs have not ended well yet ({listed}){rest}."
        if self.unread:
            count, cause = counted(len(self.unread), "profile"), self.unread[0].cause or ""
            yield f"{count} could not be read; the first: {cause.rstrip('.')}."
        for run in self.left_out[:_MOST_LOGS]:
            yield f"The log {run.run_id} is left out: {(run.cause or '').rstrip('.')}."
        if more_logs := len(self.left_out[_MOST_LOGS:]):
            yield f"runs.csv names {counted(more_logs, 'more such log')}."
        if self._study.table:
            yield from self._about_the_table()
            return
        skipped = [run for run in self._runs if run.status == "skipped"]
        if points := _by_point([r for r in skipped if not self._study.exclusion(r.point)]):
            (first, (run, *_)), *others = points.items()
            more = f" (and {counted(len(others), 'more point')})" if others else ""
            where = labels.place(self._study, first)
            yield f"Not run: {where}{more}; {(run.cause or '').rstrip('.')}."

    def _about_the_table(self) -> Iterator[str]:
        """What its reader left out or assumed."""
        study = self._study
        lacking = [r for r in self._runs if r.status != "ok" and not study.exclusion(r.point)]
        for run in lacking[:_MOST_POINTS]:
            yield f"At {labels.place(study, run.point)}, a row is left out: {run.cause}."
        if more := len(lacking[_MOST_POINTS:]):
            yield f"runs.csv names {counted(more, 'more such row')}."
        for note, count in Counter(note for run in self._counted for note in run.notes).items():
            yield f"Note on {counted(count, 'row')} of the table: {note}."

    def _failures(self) -> Iterator[str]:
        failed, planned = _by_point(self.failed), _by_point(self._planned)
        for point, runs in list(failed.items())[:_MOST_POINTS]:
            total = len(planned[point])
            which = f"{len(runs)} of {total} runs" if len(runs) < total else "every run"
            endings = " or ".join(dict.fromkeys(ENDINGS[run.status] for run in runs))
            cause = f": {runs[0].cause.rstrip('.')}" if runs[0].cause else ""
            yield f"At {labels.place(self._study, point)}, {which} {endings}{cause}."
        if len(failed) > _MOST_POINTS:
            yield f"Runs failed at {counted(len(failed) - _MOST_POINTS, 'more point')} too."

    def next_step(self) -> str | None:
        if self.failed:
            first_of_each = {run.status: run for run in reversed(self.failed)}
            if len(first_of_each) == 1:
                return remedy(self._study, self.failed[0])
            return " ".join(
                f"For {labels.place(self._study, run.point)}: {remedy(self._study, run)}"
                for run in self.failed
                if run is first_of_each[run.status]
            )
        if any(run.status == "running" for run in self.open):
            return "Ask again when the runs have ended."
        if self.open:
            return "Run snakemake to measure the runs that are left."
        return budget.next_step(self._study, self.balance) if self.balance else None


def _by_point(runs: Sequence[RunRow]) -> dict[Point, list[RunRow]]:
    points = defaultdict(list)
    for run in runs:
        points[run.point].append(run)
    return points


def _profiled(study: Outline) -> Iterator[RunRow]:
    for run in (run for run in study.runs if run.is_profiled):
        state, point = read_run(run, study.metric), study.point(run.parameters)
        yield RunRow(
            point=point, run_id=run.run_id, status=state.status, cause=state.cause, unit=""
        )
