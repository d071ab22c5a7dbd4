"""From one round of a budget to the next.

A workflow is planned before its first job starts, and a round depends on the one before it. So
the invocation replaces itself with the same command after each round, in the same process. Only
the last pass makes the tables and whatever else was asked for.
"""

import logging
import os
import sys
from pathlib import Path

import msgspec

from scalestudy import store
from scalestudy.execution.planning import Prepared
from scalestudy.execution.workfiles import WORK
from scalestudy.model.budget import MOST_ROUNDS
from scalestudy.model.errors import InputError
from scalestudy.plan.planner import Plan
from scalestudy.store.records import Repository

CONFIG = WORK / "rounds.yaml"  # as it was at the start, so that an edit meanwhile changes nothing
_FILE, _VARIABLE = WORK / "rounds.json", "SCALESTUDY_PASS_OF"
_MOST_PASSES = 12 * MOST_ROUNDS  # a round takes another for a lost node, or for more memory


class _Left(msgspec.Struct, frozen=True):
    passes: int = 0
    may_go_on: bool = True
    made: dict[str, list[str]] = msgspec.field(default_factory=dict)  # run ids, by study
    # So that a branch that moves meanwhile changes nothing either.
    repositories: list[Repository] = msgspec.field(default_factory=list)


class Handover:
    def __init__(self) -> None:
        self.is_continued = os.environ.pop(_VARIABLE, None) == str(os.getpid())
        self._left = store.read(_FILE, _Left) if self.is_continued else _Left()
        self._environment = dict(os.environ)  # before the Slurm plugin has changed it
        self.repositories = self._left.repositories
        self.is_due = False

    @property
    def may_go_on(self) -> bool:
        return self._left.may_go_on and self._left.passes < _MOST_PASSES

    def check(self, plan: Plan) -> None:
        """With other ids, the runs so far would not count, and the budget would be spent twice."""
        for name, run_ids in self._left.made.items():
            if not {run.run_id for run in plan.studies[name].runs} >= set(run_ids):
                raise InputError(
                    f"studies.{name}: its sources or inputs have changed since its last round, so "
                    "no more is spent. Undo the change to go on, or run this again to begin anew "
                    "with the whole budget"
                )

    def prepare(self, prepared: Prepared, made: dict[str, list[str]], *, may_go_on: bool) -> None:
        store.write_bytes(CONFIG, prepared.config.encode())
        repositories = prepared.survey.site.system.repositories
        store.write(_FILE, _Left(self._left.passes + 1, may_go_on, made, repositories))
        self.is_due = True

    def go_on(self) -> None:
        """As the process exits, when Snakemake has cleared up and gone back to where it began."""
        if self.is_due:
            logging.shutdown()
            sys.stdout.flush()
            environment = self._environment | {_VARIABLE: str(os.getpid())}
            os.execve(Path(sys.executable), [sys.executable, *sys.orig_argv[1:]], environment)
