"""The steps in a history of revisions: of a git repository, and of a table."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from helpers import LAPTOP, TAKES_TURNS, make_tables
from scalestudy.config.loading import load_config
from scalestudy.execution import steps
from scalestudy.model.outline import Revision
from scalestudy.plan.planner import make_plan
from scalestudy.topics.answer.compose import answer

# It prints the time that it would take, and writes that as a profile if asked for one.
PROGRAM = """
import json, random, sys
count, folder = int(sys.argv[1]), sys.argv[2:]
regions = {{"solve": 8 / count, "exchange": 0.2, **{serial}}}
noise = random.uniform(0.995, 1.005)
print("took", sum(regions.values()) * noise)
events, start = [], 0
for name, seconds in regions.items():
    events.append(dict(ph="X", name=name, pid=1, tid=1, ts=start, dur=seconds * 1e6))
    start += seconds * 1e6
if folder and folder[0]:
    json.dump(dict(traceEvents=events), open(folder[0] + "/trace.json", "w"))
# {number}
"""
SUBJECT = "Sort <b>all</b> $ids$ on one rank"


def history_of(count, step):
    def git(*words):
        identity = ["-c", "user.name=a", "-c", "user.email=a@example.org"]
        subprocess.run(["git", "-C", "code", *identity, *words], check=True)

    Path("code").mkdir()
    git("init", "-q")
    for number in range(1, count + 1):
        serial = {"sort_ids": 0.6} if number >= step else {}
        Path("code/app.py").write_text(PROGRAM.format(serial=serial, number=number))
        git("add", "-A")
        git("commit", "-qm", SUBJECT if number == step else f"Change {number}")
        git("tag", f"r{number}")


def of_revisions(revisions, **parameters):
    return {
        "repository": "code",
        "command": f"{sys.executable} -S {{checkout}}/app.py {{p}} {{profile_dir}}",
        "parameters": {"p": [1, 8], "revision": revisions} | parameters,
        "metric": {"kind": "time", "pattern": r"took (\S+)"},
        "repetitions": 2,
    }


@TAKES_TURNS
@pytest.mark.workflow
def test_a_planted_serial_section_is_named_in_a_history_of_eight(folder):
    history_of(8, step=5)
    shuffled = [f"r{number}" for number in (8, 2, 5, 1, 7, 3, 6, 4)]
    folder.plan(**of_revisions(shuffled), profile=True)
    folder.snakemake()
    _, text = folder.answer()
    assert text.count("There is a step") == 1
    assert 'There is a step at revision "r5" (' in text and SUBJECT in text
    assert '"r5" is slower than "r4"' in text and '"r5" scales worse than "r4"' in text
    assert 'sort_ids", which is new and takes 0.6 s' in text
    assert not {f'"r{number}"' for number in (1, 2, 3, 6, 7)} & set(text.replace(",", " ").split())
    assert "forecast.choose" not in text and 'with "r8"' in text
    rows = [row for row in folder.table("s", "history.csv") if row["p"] == "8"]
    assert [row["revision"] for row in rows] == sorted(shuffled)
    assert [row["revision"] for row in rows if row["verdict"] == "slower"] == ["r5"]
    assert float(rows[-1]["speed"]) == pytest.approx(1.2 / 1.8, rel=0.02)
    page = Path("results/report.html").read_text()
    assert "figures/history.pdf" in page and "&lt;b&gt;all" in page and "<b>all" not in page

    commit = rows[4]["commit"][:8]
    printed = folder.scalestudy("compare", "s", "revision=r4", f"revision={commit}", status=3)
    assert "sort_ids" in printed and "single run" in printed
    same = json.loads(
        folder.scalestudy("compare", "s", "revision=r5", f"revision={commit}", "--json")
    )
    assert same["verdict"] == "same" and "are the same commit" in " ".join(same["text"])


@TAKES_TURNS
@pytest.mark.workflow
def test_two_revisions_as_the_scaled_parameter(folder):
    history_of(2, step=2)
    keys = of_revisions(["r1", "r2"], p=[8]) | {"scale": "revision", "scaling": "compare"}
    folder.plan(**keys | {"command": keys["command"].removesuffix(" {profile_dir}")})
    folder.snakemake()
    _, text = folder.answer()
    assert 'step at revision "r2"' in text and "fastest" not in text
    assert "figures/comparison.pdf" in Path("results/report.html").read_text()


def tabled_history(folder, times, repetitions=5, draw=False):
    """`times` has each revision's times at 1 and 8 cores; a text stands in every row as it is."""
    random = np.random.default_rng(0)
    with Path("t.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [("revision", "cores", "t")]
            + [
                (name, cores, time if isinstance(time, str) else time * random.lognormal(0, 0.01))
                for name, both in times.items()
                for cores, time in zip((1, 8), both, strict=False)
                for _ in range(repetitions)
            ]
        )
    keys = {"table": "t.csv", "scale": "cores", "series": ["revision"], "scaling": "strong"}
    folder.configure(s=keys | {"metric": {"kind": "time", "column": "t"}})
    outline = make_plan(load_config(), LAPTOP).studies["s"]
    assert not steps.with_outputs(outline).has("history.csv")  # without a repository
    revisions = [Revision(name=name, commit=name) for name in times]
    outline = steps.with_outputs(replace(outline, revisions=revisions))
    make_tables(outline, draw)
    return "\n".join(answer(outline).sentences)


FAST, SLOW = (80, 11), (80, 15)


def test_several_steps(folder):
    times = {"z": FAST, "$y$": FAST, "x": SLOW, "w": SLOW, "v": FAST}
    text = tabled_history(folder, times, draw=True)
    assert text.count("There is a step") == 2
    assert '"x" is slower than "$y$" at 8 cores' in text and '"v" scales better than "w"' in text
    assert Path("results/studies/s/figures/history.png").exists()


def test_no_step(folder):
    text = tabled_history(folder, dict.fromkeys("abcdefgh", FAST))
    assert "No step in speed or scaling beyond 5% is shown among the 8 measured" in text
    assert 'At no point does "h" take over 5% longer than "a"' in text


def test_single_runs_show_no_step(folder):
    text = tabled_history(folder, {"a": FAST, "b": SLOW}, repetitions=1)
    assert "No step can be told from noise" in text and "There is a step" not in text


@pytest.mark.parametrize("gap", [("failed", "failed"), (80,)])
def test_a_step_behind_a_gap_is_not_placed(folder, gap):
    text = tabled_history(folder, {"a": FAST, "b": FAST, "c": gap, "d": SLOW, "e": SLOW}, draw=True)
    assert 'somewhere after "b" and up to "d"; the runs of "c" do not show where' in text
    assert "There is a step" not in text
    assert ('Revision "c" fails at 1 and 8 cores, where "b" worked' in text) == (len(gap) == 2)


def test_a_lasting_failure_is_named_once(folder):
    text = tabled_history(folder, {"a": FAST, "b": (80, "OOM"), "c": (80, "OOM")})
    assert text.count('where "a" worked') == 1 and 'Revision "b" runs out of memory' in text


def test_a_drift_is_found_although_no_revision_is_a_step(folder):
    text = tabled_history(folder, {f"r{n}": (80, 11 * 1.02**n) for n in range(8)})
    assert 'somewhere after "r0" and up to "r7"' in text and "There is a step" not in text


def test_a_gain_does_not_hide_losses_that_add_up_after_it(folder):
    times = (10, 9.3, 9.65, 10, 10.4, 10.8, 11.2, 11.6)
    text = tabled_history(folder, {f"r{n}": (80, time) for n, time in enumerate(times)})
    assert '"r1" is faster than "r0"' in text and '"r7" is slower than "r0"' in text


def test_a_gain_at_one_point_does_not_hide_a_loss_at_another(folder):
    text = tabled_history(folder, {"a": FAST, "b": (64, "failed"), "c": (64, 33)})
    assert '"b" is faster than "a"' in text and '"c" is slower than "a" at 8 cores' in text
