"""The answers for planted laws: without noise, every sentence; with noise, causes and choices."""

import contextlib
import json
import math
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random

from judge import Judge, table
from planted import Study, studies
from scalestudy.execution import derivations, steps
from scalestudy.execution.planning import prepare
from scalestudy.topics.answer.compose import answer

NOISE = 0.05


def answered(
    planted: list[Study], noise: float, seed: int
) -> Iterator[tuple[Study, Path, list[str]]]:
    """In the working directory. Gives each study with its folder and its sentences."""
    random = Random(seed)
    config = {f"s{n}": own.write(Path(f"s{n}.csv"), noise, random) for n, own in enumerate(planted)}
    Path("planted.yaml").write_text(json.dumps({"studies": config}))
    outlines = prepare([Path("planted.yaml")], {}, through_slurm=False).survey.plan.studies
    for study, outline in zip(planted, outlines.values(), strict=True):
        for step in steps.steps_of(outline):
            if not step.name.startswith("draw"):
                derivations.make(step, outline)
        yield study, outline.folder, answer(outline).sentences


def false_sentences(planted: list[Study]) -> tuple[list[str], int]:
    """Without noise. Also gives how many sentences were read."""
    false, count = [], 0
    for study, folder, sentences in answered(planted, 0, 0):
        false += [f"{folder.name}: {text}" for text in Judge(study, folder).false_ones(sentences)]
        count += len(sentences)
    return false, count


def shares(planted: list[Study], noise: float, seed: int) -> dict[str, float]:
    causes, choices = Counter[str](), {True: list[bool](), False: list[bool]()}
    for study, folder, _ in answered(planted, noise, seed):
        for row in table(folder, "curves.csv"):
            is_right = row["shape"] == study.laws[row.get("code", "")].shape
            causes[
                "open" if row["shape"] == "cannot_tell" else "right" if is_right else "wrong"
            ] += 1
        choices[study.has_listed_sizes].append(
            _is_near_the_best(study, table(folder, "options.csv"))
        )
    return {
        **{
            f"{verdict} cause": causes[verdict] / causes.total()
            for verdict in ("right", "wrong", "open")
        },
        "within one candidate, of doublings": sum(choices[True]) / len(choices[True]),
        "within a factor of 2, of all whole numbers": sum(choices[False]) / len(choices[False]),
    }


def _is_near_the_best(study: Study, options: list[dict[str, str]]) -> bool:
    """Another series will do only if it is about as fast at that size."""
    best = study.best(sorted({float(row["cores"]) for row in options}))
    chosen = [(r.get("code", ""), float(r["cores"])) for r in options if r["recommended"] == "true"]
    if best is None or not chosen:
        return best is None and not chosen
    ((name, size),) = chosen
    is_as_fast = study.speed(name, size) >= 0.9 * study.speed(best[0], size)
    return is_as_fast and abs(math.log2(size / best[1])) <= 1


def main() -> None:
    seed = int(sys.argv[1]) if sys.argv[1:] else 0
    planted = studies(512, seed)
    print(f"{len(planted)} studies with {sum(len(study.laws) for study in planted)} curves")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        false, count = false_sentences(planted)
        print(f"Without noise, {len(false)} of {count} sentences are false", *false, sep="\n  ")
        for noise in (0, NOISE):
            found = shares(planted, noise, seed)
            print(f"With {noise:.0%} noise:", ", ".join(f"{k} {v:.1%}" for k, v in found.items()))


if __name__ == "__main__":
    main()
