"""Where a study's numbers come from: as facts, and as a paragraph for a paper."""

import contextlib
from collections import Counter
from collections.abc import Iterable

from scalestudy import __version__, store
from scalestudy.model.outline import REVISION, SHORT_COMMIT, Outline
from scalestudy.model.quantities import counted, some_of
from scalestudy.model.values import as_text
from scalestudy.render.labels import listed
from scalestudy.store.records import OVERSUBSCRIBED, Record, Spec
from scalestudy.store.staleness import stale_runs
from scalestudy.topics.paper import estimates
from scalestudy.topics.runs.rows import RUNS
from scalestudy.topics.scaling.rows import SCALING

_NOT_SOFTWARE = ("pins", "scalestudy", "libc")


def _distinct(texts: Iterable[str | None], most: int = 8) -> str:
    return some_of(sorted(set(filter(None, texts))), most)


def _count_variants(records: list[Record]) -> int:
    """Points may well name different files. One file with two contents makes a variant."""
    contents = Counter(path for path, _ in {pair for r in records for pair in r.programs.items()})
    versions = {frozenset(record.versions.items()) for record in records}
    return max([len(versions), *contents.values()])


class Provenance:
    def __init__(self, study: Outline) -> None:
        self._study = study
        self._runs = RUNS.read(study)
        self._points = SCALING.read(study)
        self._counted = [run for run in self._runs if run.status == "ok"]
        self._records: list[Record] = []
        specs: list[Spec] = []
        for run in self._counted if study.is_run_here else []:
            folder = store.RunFolder(run.run_id)
            with contextlib.suppress(FileNotFoundError):  # set aside since the tables were made
                self._records.append(store.read(folder.record, Record))
                specs.append(store.read(folder.spec, Spec))
        self._spec = next(iter(specs), None)  # for what all runs of a study share
        self._exclusive = {
            spec.request.exclusive or bool(study.whole_nodes_of(spec.shape)) for spec in specs
        }

    def facts(self) -> dict[str, str]:
        study, records, spec = self._study, self._records, self._spec
        ranks = [rank for record in records for rank in record.ranks]
        days = sorted({record.started_at[:10] for record in records if record.started_at})
        variants = _count_variants(records)
        of_the_folder = "Study folder's commits" if study.revisions else "Git commits"
        facts = {
            "Source": study.imported or study.program,
            "Credit": study.credit,
            "System": spec and (f"Slurm cluster {spec.cluster}" if spec.cluster else "one machine"),
            "Nodes": _distinct(rank.node for rank in ranks),
            "CPUs": _distinct(rank.cpu_model for rank in ranks),
            "GPUs": _distinct(model for rank in ranks for model in rank.gpu_models),
            "GPU driver": _distinct(rank.gpu_driver for rank in ranks),
            "Software": _distinct(
                (
                    f"{'Linux' if name == 'kernel' else name} {version}"
                    for record in records
                    for name, version in record.versions.items()
                    if name not in (*_NOT_SOFTWARE, spec and spec.workload)
                ),
                most=20,
            ),
            "Measured by": _distinct(
                f"scalestudy {r.versions.get('scalestudy', '?')}" for r in records
            ),
            "Dates": " to ".join(dict.fromkeys(days[:1] + days[-1:])),
            "Revisions": ", ".join(self._revisions()),
            of_the_folder: _distinct(record.git_commit for record in records),
            "Variants": variants > 1 and f"the runs had {variants} versions of the software",
            "Analysed by": f"scalestudy {__version__}",
        }
        return {name: text for name, text in facts.items() if isinstance(text, str) and text}

    def methods(self) -> str:
        if not self._points:
            return "No point has been measured."
        parts = [self._setting(), self._metric(), self._statistics(), self._omissions()]
        if self._study.metric.checks:
            parts.insert(2, "A run counts only if its result passed the study's check.")
        if revisions := self._revisions():
            commits = "commits" if len(revisions) > 1 else "commit"
            parts.insert(1, f"The program is from the git {commits} {listed(revisions)}.")
        forecasts = "Forecasts"
        if self._study.has("estimates.csv"):
            parts += estimates.sentences(self._study, self._runs)
            forecasts = "Forecasts of a series from its own points, where it has enough,"
        if self._study.predict:
            parts.append(
                f"{forecasts} follow the law that the curve's shape settles on, or else a weighted "
                "geometric mean of fitted scaling laws. Their 90% intervals allow for "
                "noise, disagreement between the laws and distance from the data."
            )
        if self._study.has("estimates.csv") and (self._study.predict or self._study.predict_points):
            others = "All other forecasts" if self._study.predict else "Forecasts"
            parts.append(f"{others} come from the same regression as the estimates.")
        return " ".join(filter(None, parts))

    def _revisions(self) -> list[str]:
        """Those that were measured, each with its commit, since a branch moves on."""
        measured = {run.point.get(REVISION) for run in self._counted}
        found = []
        for own in (own for own in self._study.revisions if own.name in measured):
            short = own.commit[:SHORT_COMMIT]
            found.append(short if own.commit.startswith(own.name) else f"{own.name} ({short})")
        return list(dict.fromkeys(found))

    def _setting(self) -> str:
        facts, spec = self.facts(), self._spec
        if spec is None:
            whose = facts.get("Credit", facts.get("Source", "")).rstrip(".")
            return (
                f"The measurements are from {whose}, and were analysed with {facts['Analysed by']}."
            )
        hardware = " and ".join(
            f"{facts[kind]} {kind}" for kind in ("CPUs", "GPUs") if kind in facts
        )
        system = f"the Slurm cluster {spec.cluster}" if spec.cluster else "one machine"
        text = f"Runs were made with {facts['Measured by']} on {system}"
        if hardware:
            text += f", with {hardware}"
        if spec.cluster:
            nodes = {True: "nodes of their own", False: "nodes that other jobs could share"}
            text += ", on " + " or ".join(nodes[own] for own in sorted(self._exclusive))
        text += f" ({facts['Software']})." if "Software" in facts else "."
        return text + (f" Note that {facts['Variants']}." if "Variants" in facts else "")

    def _metric(self) -> str:
        metric, load = self._study.metric, self._spec and self._spec.load
        text = f"The metric is {metric.kind} in {metric.unit}"
        if load:
            text = "The metric is the median latency from the due times of Poisson arrivals"
            if not load.rate:
                text = "The metric is the successful requests a second of a closed loop of clients"
            return (
                f"{text}, over {load.duration_s:g} s after {load.warmup_s:g} s of warm-up. "
                "A percentile of latency is the mean of the runs' own."
            )
        if self._spec is None:
            return f"{text}."
        if attach := self._spec.attach:
            steps = f"{self._spec.stop_after} steps" if self._spec.stop_after else "the steps"
            return (
                f"{text}, over {steps} after {attach.warmup} of warm-up. A step is one update of "
                "the weights; those that evaluation or a checkpoint interrupted are not timed."
            )
        if metric.meter:
            return f"{text}, over the steps that the program timed."
        if metric.pattern:
            dropped = f", without the first {metric.warmup} values" if metric.warmup else ""
            how = f"wrote it into {metric.file}" if metric.file else "printed it"
            return f"{text}, as the program {how}{dropped}."
        return "The metric is wall time, from the first rank's start to the last one's end."

    def _statistics(self) -> str:
        study = self._study
        counts = sorted({point.repetitions for point in self._points})
        mean = "harmonic mean" if study.metric.is_rate else "mean"
        point = "measured point" if study.has_estimates else "point"
        text = "Each point is one run, so there are no intervals."
        if study.has_estimates:
            text = "Each measured point is one run, so the measurements alone give no intervals."
        if counts != [1]:
            runs = " to ".join(map(str, dict.fromkeys([counts[0], counts[-1]])))
            whose = "Intervals of repeated measurements" if study.has_estimates else "Intervals"
            text = (
                f"Each {point} is the {mean} of {runs} runs. {whose} are 95% Student intervals on "
                "the logarithm, for a ratio with Welch's degrees of freedom."
            )
        if baselines := _distinct(
            study.shown_value(study.scale, point.baseline or "") for point in self._points
        ):
            speedup = "Measured speedup" if study.has_estimates else "Speedup"
            over = f"{speedup} is relative to {study.x_label} = {baselines} in the same series"
            if study.has_estimates and len({point.baseline for point in self._points}) > 1:
                over = (
                    f"{speedup} is relative to the smallest measured value of {study.x_label} in "
                    "the same series, which differs between series"
                )
            text += f" {over}"
            text += f", under {study.scaling} scaling." if study.kind.scales_resources else "."
        return text

    def _omissions(self) -> str:
        study = self._study
        reasons = "; ".join(
            ", ".join(
                f"{study.shown_name(n)} = {study.shown_value(n, as_text(v))}"
                for n, v in entry.items()
                if n != "reason"
            )
            + f" ({entry['reason']})"
            for entry in study.exclude
        )
        notes = Counter(
            note for record in self._records for note in record.notes if note != OVERSUBSCRIBED
        )
        stopped = sum(run.run_id in study.cut_off for run in self._runs if run.status != "ok")
        lost = sum(run.status not in ("ok", "skipped") for run in self._runs) - stopped
        is_open = any(run.status in ("pending", "running") for run in self._runs)
        how = "failed or had not ended" if is_open else "gave no measurement"
        verb = "are" if lost > 1 else "is"
        shared = sum(bool(point.oversubscribed) for point in self._points)
        stale = stale_runs(study)
        changed = _distinct(name for names in stale.values() for name in names)
        parts = [
            reasons and f"Excluded: {reasons}.",
            lost and f"Of {counted(len(self._runs), 'run')}, {lost} {how}, and {verb} left out.",
            stopped
            and f"To keep the budget, {stopped} of {len(self._runs)} runs had to be stopped.",
            shared and f"At {shared} of {len(self._points)} points, replicas shared cores or GPUs.",
            stale and f"After {len(stale)} of {len(self._records)} runs, {changed} changed.",
            *(f"In {count} of {len(self._records)} runs: {note}." for note, count in notes.items()),
        ]
        return " ".join(filter(None, parts))  # type: ignore[arg-type]
