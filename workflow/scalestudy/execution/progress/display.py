"""Follow the jobs, and show a live table on a terminal or a line for each run in a log.

Snakemake's threads call in here, and one of ours looks around each second, so all takes a lock.
"""

import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import FrameType

from scalestudy.execution.progress import screen, wording
from scalestudy.execution.progress.job_logs import JobLog
from scalestudy.execution.progress.runs import Ending, Runs
from scalestudy.model.errors import InputError
from scalestudy.model.quantities import counted

_TICK_S = 1
_TICKS_A_LOOK = 3  # at the folders of Slurm's jobs, which are on a shared file system
_MOST_NAMED = 4
_HICCUPS = (OSError, InputError)  # of a file server or the terminal, which must not end a study


class Display:
    def __init__(self, *, is_quiet: bool, may_draw: bool) -> None:
        self._is_quiet, self._may_draw = is_quiet, may_draw and not is_quiet
        self._screen, self._lock = screen.Screen(), threading.RLock()
        self._is_over = threading.Event()
        self._runs: Runs | None = None
        self._logs: dict[int, JobLog] = {}  # by Snakemake's number of the job
        self._writers: set[int] = set()  # the user's jobs, which may write to the terminal
        self._waits: set[str] = set()
        self._steps = self._steps_made = 0
        self._has_begun = False
        self.is_interrupted = False

    def interrupt(self) -> None:
        """From a signal's handler, so it takes no lock."""
        self.is_interrupted = True

    def say(self, lines: Iterable[str]) -> None:
        with self._lock:
            self._screen.say(lines)

    def tell(self, line: str) -> None:
        """What --quiet leaves out."""
        self.say([] if self._is_quiet else [line])

    def open(self, runs: Runs) -> None:
        self._runs = runs
        threading.Thread(target=self._keep_looking, daemon=True).start()
        if self._is_live() and signal.getsignal(signal.SIGTSTP) == signal.SIG_DFL:
            signal.signal(signal.SIGTSTP, self._stop_for_ctrl_z)

    def _stop_for_ctrl_z(self, number: int, _: FrameType | None) -> None:
        """Else the next table would be drawn over what the shell has written meanwhile."""
        with self._lock:
            self._screen.clear()
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
            signal.signal(number, self._stop_for_ctrl_z)

    def expect(self, run_ids: set[str], studies: set[str], steps: int) -> None:
        """What is still to be begun."""
        with self._lock:
            self._steps = self._steps_made + steps
            if self._runs and (new := run_ids - self._runs.ids):
                noun = "more run" if self._runs.ids else "run"
                where = "through Slurm" if self._runs.is_slurm else "on this machine"
                self.tell(f"Measuring {counted(len(new), noun)} {where}.")
                self._runs.expect(new, studies)

    def close(self) -> None:
        """The table stays, for what was spent."""
        with self._lock, suppress(*_HICCUPS):
            was_drawn = self._is_live()
            self._is_over.set()
            self._screen.clear()
            if was_drawn and not self.is_interrupted:
                self._screen.say(self._table())

    def job_began(self, job: int, log: Path | None, *, may_write: bool = False) -> None:
        with self._lock:
            self._has_begun = True
            if log:
                self._logs[job] = JobLog(log)
            if may_write:
                self._writers.add(job)
                self._screen.clear()

    def job_ended(self, job: int) -> None:
        with self._lock:
            self._writers.discard(job)
            if (log := self._logs.pop(job, None)) and not self.is_interrupted:
                self._pass_on(log.news(has_ended=True))

    def step_began(self) -> None:
        with self._lock:
            if not self._steps_made and not self._is_live():
                self.tell("Making the tables and figures.")
            self._steps_made += 1

    def run_launched(self, run_id: str, slurm_job: str | None = None) -> None:
        with self._lock:
            if self._runs:
                self._runs.launched[run_id] = slurm_job

    def note_pending(self, slurm_jobs: set[str]) -> None:
        with self._lock:
            if self._runs:
                self._runs.note_pending(slurm_jobs)

    def run_ended(self, run_id: str, error: str | None = None) -> None:
        """`error` is said if it has left no record, as when Slurm refused it."""
        with self._lock, suppress(*_HICCUPS):
            if self._runs and not self.is_interrupted:
                self._show(self._runs.end(run_id, error))

    def run_goes_again(self, run_id: str, how: str) -> None:
        with self._lock, suppress(*_HICCUPS):
            if self._runs:
                self.say([f"{self._runs.name_of(run_id)} {how}"])
                self._runs.go_again(run_id)

    def _pass_on(self, lines: Iterable[str]) -> None:
        """Every run may have to wait for the same thing, which is said once."""
        news = [line for line in lines if line not in self._waits]
        self._waits.update(line for line in news if line.startswith("Waiting for"))
        self.say(news)

    def _show(self, endings: Iterable[Ending]) -> None:
        for ending in endings:
            if ending.is_a_failure or not (self._is_quiet or self._is_live()):
                self.say(ending.lines)

    def _is_live(self) -> bool:
        return self._may_draw and not self._is_over.is_set() and screen.has_the_terminal()

    def _keep_looking(self) -> None:
        ticks = 0
        while not self._is_over.wait(_TICK_S):
            ticks += 1
            with self._lock, suppress(*_HICCUPS):
                if self._is_over.is_set() or self.is_interrupted or not self._has_begun:
                    continue
                assert self._runs
                if not self._runs.is_slurm or ticks % _TICKS_A_LOOK == 0:
                    self._show(self._runs.look_at_jobs())
                    self._pass_on(line for log in self._logs.values() for line in log.news())
                if self._is_live() and not self._writers:
                    self._screen.draw([*self._table(), *self._now()])

    def _table(self) -> list[str]:
        if not (self._runs and self._runs.tallies):
            return []
        runs = self._runs
        return wording.table(
            runs.tallies, runs.under_way(), is_slurm=runs.is_slurm, width=screen.width()
        )

    def _now(self) -> Iterator[str]:
        assert self._runs
        under_way = self._runs.under_way()
        for run_id, cost in list(under_way.items())[:_MOST_NAMED]:
            yield f"Running {self._runs.name_of(run_id)}, for {wording.clock(cost.seconds or 0)}"
        if len(under_way) > _MOST_NAMED:
            yield f"and {len(under_way) - _MOST_NAMED} more"
        if self._steps_made and not under_way:
            steps = max(self._steps, self._steps_made)
            yield f"Making the tables and figures: step {self._steps_made} of {steps}"
