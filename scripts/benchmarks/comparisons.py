"""How often `scalestudy compare` and a history give each verdict, on runs with a known truth."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from scalestudy.model.metric import Metric
from scalestudy.model.outline import REVISION, Outline
from scalestudy.topics.comparison import repetitions
from scalestudy.topics.comparison.history import History
from scalestudy.topics.comparison.outcome import Outcome, compare
from scalestudy.topics.comparison.sides import Question
from scalestudy.topics.runs.rows import RunRow

STUDIES = 2000
STUDY = Outline(
    name="s",
    scale="p",
    scaling="strong",
    series=[REVISION],
    parameters=[REVISION, "p"],
    metric=Metric(),
    runs=[],
    table="simulated",
)


@dataclass(frozen=True)
class Setting:
    points: int = 5
    repetitions: int = 5
    noise: float = 0.03
    last_noise: float | None = None  # at the largest count
    outliers: float = 0  # the share of runs that take 1.2 to 3 times as long
    slow_mode: float = 0  # the share that take 1.3 times as long, as on slower nodes

    def runs(
        self, random: np.random.Generator, revision: str, losses: Sequence[float]
    ) -> list[RunRow]:
        rows = []
        for index, loss in enumerate(losses):
            count, size = 2**index, self.repetitions
            noise = (index == self.points - 1 and self.last_noise) or self.noise
            times = (2 + 98 / count) * (1 + loss) * random.lognormal(0, noise, size)
            times *= np.where(random.random(size) < self.outliers, random.uniform(1.2, 3, size), 1)
            if self.slow_mode:
                times *= np.where(random.random(size) < self.slow_mode, 1.3, 1)
            point = STUDY.point({REVISION: revision, "p": count})
            rows += [
                RunRow(point=point, run_id="", status="ok", value=t, unit="s")
                for t in times.tolist()
            ]
        return rows

    def losses(self, everywhere: float = 0, last: float = 0) -> list[float]:
        return [everywhere] * (self.points - 1) + [everywhere + last]

    def both(self, random: np.random.Generator, losses: Sequence[float]) -> list[RunRow]:
        return self.runs(random, "old", self.losses()) + self.runs(random, "new", losses)


SETTINGS = {
    "5 points, 5 repetitions, 3% noise": Setting(),
    "3 repetitions": Setting(repetitions=3),
    "10 repetitions": Setting(repetitions=10),
    "1% noise": Setting(noise=0.01),
    "10% noise": Setting(noise=0.1),
    "An outlier in one run of twenty": Setting(outliers=0.05),
    "1% noise, and such outliers": Setting(noise=0.01, outliers=0.05),
    "1% noise, but 6% at the largest count": Setting(noise=0.01, last_noise=0.06),
    "The same, with 3 repetitions": Setting(noise=0.01, last_noise=0.06, repetitions=3),
    "1% noise, and half of all runs 30% slower": Setting(noise=0.01, slow_mode=0.5),
    "Such runs, with 3 repetitions": Setting(noise=0.01, slow_mode=0.5, repetitions=3),
    "20 points": Setting(points=20),
}


def judged(runs: list[RunRow]) -> Outcome:
    return compare(STUDY, runs, Question(REVISION, "old", "new"))


def shares(setting: Setting, losses: Sequence[float], studies: int = STUDIES) -> dict[str, float]:
    """Of each verdict on speed, and as "scaling worse" and so on of each on scaling."""
    random, counts = np.random.default_rng(0), Counter[str]()
    for _ in range(studies):
        outcome = judged(setting.both(random, losses))
        counts.update([outcome.verdict, f"scaling {outcome.scaling}"])
    return defaultdict(float, {verdict: count / studies for verdict, count in counts.items()})


def print_verdicts() -> None:
    print(
        "| Setting | Unchanged: slower | Unchanged: undecided | 20% at the largest: slower", end=""
    )
    print(" | 20% at all: slower | 20% at all: scaling worse | 5% at the largest: exit 0 |")
    for name, own in SETTINGS.items():
        unchanged, last, every, edge = (
            shares(own, own.losses(*loss)) for loss in ((0, 0), (0, 0.2), (0.2, 0), (0, 0.05))
        )
        found = [unchanged["slower"], unchanged["undecided"], last["slower"], every["slower"]]
        found += [every["scaling worse"], edge["same"] + edge["faster"]]
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in found)} |", flush=True)


def advised(setting: Setting, loss: float, studies: int) -> tuple[list[int | None], list[bool]]:
    """For the undecided studies: the repetitions advised, and whether adding them decided it."""
    random, losses = np.random.default_rng(0), setting.losses(last=loss)
    counts, decided = [], []
    for _ in range(studies):
        runs = setting.both(random, losses)
        if (outcome := judged(runs)).verdict == "undecided":
            counts.append(count := repetitions.to_decide(outcome))
            if count:
                more = replace(setting, repetitions=count - setting.repetitions)
                decided.append(judged(runs + more.both(random, losses)).verdict != "undecided")
    return counts, decided


def print_advice() -> None:
    print("| Truth | Undecided | No number advised | Median advised | Then decided |")
    for name, setting, loss in (
        ("Unchanged", Setting(), 0),
        ("Unchanged, 3 repetitions", Setting(repetitions=3), 0),
        ("Unchanged, 10% noise", Setting(noise=0.1), 0),
        ("8% at the largest count", Setting(), 0.08),
        ("5% at the largest count", Setting(), 0.05),
    ):
        counts, decided = advised(setting, loss, 500)
        median = np.median([count for count in counts if count])
        print(
            f"| {name} | {len(counts)} of 500 | {counts.count(None) / len(counts):.0%} | "
            f"{median:.0f} | {np.mean(decided):.0%} |",
            flush=True,
        )


def steps(loss: float, histories: int) -> Counter[tuple[tuple[int, int], ...]]:
    """The spans that are named in histories of eight, whose fifth loses at the largest count."""
    random, own, found = np.random.default_rng(0), Setting(), Counter[tuple[tuple[int, int], ...]]()
    for _ in range(histories):
        runs = [
            run
            for n in range(8)
            for run in own.runs(random, f"r{n}", own.losses(0, loss * (n > 3)))
        ]
        found[tuple(change.span for change in History(STUDY, runs).changes)] += 1
    return found


def print_histories() -> None:
    print(
        f"Histories without a step in which one is named: {1 - steps(0, STUDIES)[()] / STUDIES:.1%}"
    )
    exact = steps(0.2, STUDIES)[((3, 4),)] / STUDIES
    print(f"Histories with a step of 20% in which it alone is named: {exact:.1%}")


if __name__ == "__main__":
    print_verdicts()
    print_advice()
    print_histories()
