"""What the rules need to know: files, wildcards, order and resources."""

import re
import shlex
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NoReturn

from msgspec.structs import replace

from scalestudy import store
from scalestudy.execution import derivations, freshness, pack, steps, workfiles
from scalestudy.execution.build_environment import is_built
from scalestudy.execution.planning import Prepared
from scalestudy.execution.slurm import plugin
from scalestudy.execution.snakemake import markers
from scalestudy.execution.snakemake.terminal import fail
from scalestudy.model.outline import Outline
from scalestudy.plan import identity
from scalestudy.plan.environments import Environment
from scalestudy.plan.runs import Job
from scalestudy.store.records import Spec


class Wiring:
    """As it is inside a Slurm job, which knows its frozen spec.json and never reads the config."""

    python = sys.executable
    run_pattern = identity.ID_PATTERN
    through_slurm = True
    run_threads = 1
    index = ""

    def __init__(self) -> None:
        self.studies: dict[str, Outline] = {}
        self.outlines: dict[str, str] = {}
        self.open_runs: dict[str, list[str]] = {}  # by study
        self.environments: dict[str, Environment] = {}  # those still to build, by name
        self.builds: dict[str, Spec] = {}  # likewise, by id

    def job(self, run_id: str) -> Job:
        return Job(store.read(store.RunFolder(run_id).spec, Spec), environment=None)

    def priority(self, wildcards: Any) -> int:
        return 0

    def study_pattern(self, rule: str | None = None) -> str:
        """Of the studies that have the step, or of all."""
        step = steps.STEPS[rule] if rule else None
        return _any_of(n for n, study in self.studies.items() if not step or step.applies(study))

    @property
    def open_study_pattern(self) -> str:
        return _any_of(self.open_runs)

    def targets(self, _wildcards: Any) -> list[str]:
        return list(map(str, steps.outputs_of(self.studies.values())))

    def inputs(self, rule: str, wildcards: Any) -> list[str]:
        step, study = steps.STEPS[rule], self.studies[wildcards.study]
        files = [str(owner.file(file)) for owner, file in steps.inputs_of(step, study)]
        marker = str(workfiles.DUE / derivations.name_of(step, study))
        return [*(files or [workfiles.CLOSED_RUNS.format(study=study.name)]), marker]

    def command(self, rule: str, wildcards: Any) -> str:
        """Of a rule about one study, or about all."""
        file = self.outlines[wildcards.study] if wildcards else self.index
        return shlex.join([self.python, "-P", "-m", "scalestudy.execution", rule, file])

    def run_markers(self, wildcards: Any) -> list[str]:
        return [workfiles.RUN_MARKER.format(run=i) for i in self.open_runs[wildcards.study]]

    def smaller_batches(self, wildcards: Any) -> list[str]:
        """The markers of the runs that show whether this one is worth making."""
        return []

    def environment_marker(self, wildcards: Any) -> list[str]:
        environment = self.job(wildcards.run).environment
        if environment is None or environment.name not in self.environments:
            return []
        return [workfiles.ENVIRONMENT_MARKER.format(environment=environment.name)]

    def build_marker(self, wildcards: Any) -> list[str]:
        build = self.job(wildcards.run).spec.build
        return [workfiles.BUILD_MARKER.format(build=build)] if build in self.builds else []

    @property
    def run_resources(self) -> dict[str, Callable[[Any], Any]]:
        def getter(name: str) -> Callable[[Any], Any]:
            return lambda wildcards: plugin.resources(self.job(wildcards.run).spec)[name]

        names = plugin.resources(Spec(run_id="", command="")) if self.through_slurm else {}
        return {name: getter(name) for name in names}


class RefusingWiring(Wiring):
    """As it is when there is no plan. The user's own rules work, and ours say why they cannot."""

    def __init__(self, reason: str) -> None:
        super().__init__()
        self._reason = reason

    def study_pattern(self, rule: str | None = None) -> str:
        return "[^/]+"

    def targets(self, _wildcards: Any) -> NoReturn:
        fail(self._reason)

    def inputs(self, rule: str, wildcards: Any) -> NoReturn:
        fail(self._reason)


class PlannedWiring(Wiring):
    """As it is in the process that the user started."""

    def __init__(
        self, prepared: Prepared, cores: int, *, is_dry_run: bool, is_rule_graph: bool
    ) -> None:
        super().__init__()
        survey = prepared.survey
        self._jobs, self._again = survey.plan.jobs, survey.again
        self.studies = survey.plan.studies
        self.through_slurm = survey.site.system.cluster is not None
        # A local run claims all of Snakemake's cores, so that no other job starts beside it.
        self.run_threads = 1 if self.through_slurm else cores
        to_measure = survey.to_measure if survey.site.can_measure else []
        if is_rule_graph:  # which shows only the rules that have a job, and runs none
            to_measure = list(self._jobs)
        self._priorities = {
            run_id: len(to_measure) - turn for turn, run_id in enumerate(to_measure)
        }
        for name, study in self.studies.items():
            self.outlines[name] = str(workfiles.freeze(study))
            run_ids = [run.run_id for run in study.runs if run.run_id in self._priorities]
            if run_ids or (
                survey.site.can_measure and any(map(survey.is_under_way, survey.states[name]))
            ):
                self.open_runs[name] = run_ids
            markers.announce_runs(name, self.open_runs.get(name))
        system = replace(survey.site.system, sources=survey.plan.sources)
        index = workfiles.Index(list(self.outlines.values()), system, prepared.config)
        self.index = str(workfiles.freeze(index))
        made = [*derivations.of_all(list(self.studies.values())), pack.derivation(index)]
        outdated = freshness.outdated(made)
        markers.announce(made, outdated, is_dry_run=is_dry_run)
        self.outdated_files = {path for one in outdated.values() for path in one.outputs}
        for environment in {self._jobs[run_id].environment for run_id in to_measure}:
            if environment and not is_built(Path(environment.folder)):
                self.environments[environment.name] = environment
                marker = workfiles.ENVIRONMENT_MARKER.format(environment=environment.name)
                Path(marker).unlink(missing_ok=True)
        builds = {own.run_id: own for i in to_measure if (own := self._jobs[i].build)}
        for build_id, build in builds.items():
            if not store.is_built(build):
                self.builds[build_id] = build
                Path(workfiles.BUILD_MARKER.format(build=build_id)).unlink(missing_ok=True)

    def job(self, run_id: str) -> Job:
        return self._again.get(run_id) or self._jobs[run_id]

    def priority(self, wildcards: Any) -> int:
        return self._priorities[wildcards.run]

    def smaller_batches(self, wildcards: Any) -> list[str]:
        smaller = self.job(wildcards.run).spec.smaller
        return [workfiles.RUN_MARKER.format(run=i) for i in smaller if i in self._priorities]


def _any_of(names: Iterable[str]) -> str:
    return "|".join(map(re.escape, names)) or "(?!)"
