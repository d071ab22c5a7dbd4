"""`logs`, and the best split of ranks and threads."""

import gzip
from pathlib import Path

import pytest

from helpers import analysed, study
from scalestudy import store
from scalestudy.config.loading import load_config
from scalestudy.model.errors import InputError

LOGS = {
    "logs": "old/n{nodes}/*.out*",
    "scale": "nodes",
    "scaling": "strong",
    "metric": {"kind": "time", "pattern": r"Loop (\S+)"},
}


def write(name, text):
    store.write_bytes(Path(name), text if isinstance(text, bytes) else text.encode())


def whole(seconds):
    return f"Loop {seconds}\nLoop {seconds}\nEnergy -4.62\nComm 1.5\n"


@pytest.fixture(autouse=True)
def old_runs(folder):
    write("old/n001/a.out", whole(8))
    write("old/n2/a.out", whole(3).replace("\n", "\r\n"))
    write("old/n2/b.out.gz", gzip.compress(whole(5).encode()))
    write("old/n16/a.out", whole("\x1b[1m1\x1b[0m"))


def test_parameters_come_from_the_paths(folder):
    check = {"pattern": r"Energy (\S+)", "expect": -4.62}
    analysed(folder, **LOGS, values={"comm_s": r"Comm (\S+)"}, check=check)
    assert folder.speedups("s") == [1, 2, 8]
    assert folder.column("s", "reported.comm_s") == ["1.5"] * 4
    assert "this rests on 4 imported measurements" in folder.answer()[1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("Setting up\n", "may be cut short: nothing in it matches"),
        ("Loop 1.25\nLoop 1.", "ends within a line"),
        ("Loop 1.25\n", "it has 1 of 2 matches"),
        (
            whole(1)
            + "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 12:00 DUE TO TIME LIMIT ***\n",
            "TIME LIMIT",
        ),
        (gzip.compress(whole(1).encode(), mtime=0)[:-9], "cut short or damaged"),
    ],
)
def test_a_log_that_is_cut_short_is_named(folder, text, cause):
    name = "old/n16/cut.out" + ".gz" * isinstance(text, bytes)
    write(name, text)
    analysed(folder, **LOGS)
    assert folder.speedups("s") == [1, 2, 8]
    status, answer = folder.answer()
    (sentence,) = [line for line in answer.splitlines() if name in line]
    assert status == "attention" and cause in sentence


def test_one_longer_log_does_not_put_the_others_in_doubt(folder):
    write("old/n2/twice.out", whole(4) * 2)
    analysed(folder, **LOGS)
    assert set(folder.column("s", "status")) == {"ok"}


def test_a_parameter_that_follows_the_nodes(folder):
    for nodes in (1, 2):
        write(f"runs/n{nodes}_r{8 * nodes}.out", whole(8 / nodes))
    keys = LOGS | {"logs": "runs/n{nodes}_r{ranks}.out"}
    folder.configure(s=keys)
    assert "write series: []" in folder.scalestudy("plan")
    analysed(folder, **keys, series=[])
    assert folder.speedups("s") == [1, 2]
    write("runs/n2_r4.out", whole(9))
    with pytest.raises(InputError, match="differ in ranks"):
        analysed(folder, **keys, series=[])


def test_a_wrong_result_is_left_out(folder):
    write("old/n16/wrong.out", whole(0.1).replace("-4.62", "nan"))
    analysed(folder, **LOGS, check={"pattern": r"Energy (\S+)", "expect": -4.62})
    assert folder.speedups("s") == [1, 2, 8]
    assert (
        "wrong.out is left out: the check failed: expected -4.62, and found nan"
        in folder.answer()[1]
    )


def test_a_file_beside_the_log(folder):
    for name, seconds in {"n001": 6, "n2": 1, "n16": 2}.items():
        write(f"old/{name}/log.solver", f"Loop {seconds}\n")
    keys = LOGS | {"metric": LOGS["metric"] | {"file": "log.solver"}}
    analysed(folder, **keys)
    assert folder.speedups("s") == [1, 3]
    assert "shares old/n2/log.solver with another log" in folder.answer()[1]
    analysed(folder, **keys | {"logs": "old/n{nodes}"})
    assert folder.speedups("s") == [1, 6, 3]
    write("old/n16/log.solver", "Loop 3\n")
    assert "speedup 2.00" in folder.answer()[1]


def test_ranks_cannot_be_summed_from_one_log(folder):
    analysed(folder, **LOGS | {"metric": LOGS["metric"] | {"ranks": "sum"}})
    assert set(folder.column("s", "status")) == {"failed"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"scale": "node"}, 'is not in the path of logs; did you mean "nodes"'),
        ({"metric": None}, "metric.pattern: is required"),
        ({"build": "make"}, "build: has no meaning for logs"),
    ],
)
def test_faults_are_named(folder, keys, message):
    folder.configure(s=LOGS | keys)
    with pytest.raises(InputError, match=message):
        load_config()


def split_sentences(folder):
    return [line for line in folder.answer()[1].splitlines() if "×" in line or "split" in line]


def test_the_best_split_of_logs(folder):
    times = {
        (1, 8, 1): 10,
        (1, 4, 2): 12,
        (1, 1, 8): 20,
        (2, 16, 1): 7,
        (2, 8, 2): 5,
        (2, 2, 8): 5.02,
        (2, 2, 1): 1,
    }
    for (nodes, ranks, threads), seconds in times.items():
        write(f"hybrid/{nodes}-{ranks}x{threads}.out", f"Loop {seconds}\n")
    analysed(folder, **LOGS | {"logs": "hybrid/{nodes}-{ranks}x{threads}.out"})
    assert split_sentences(folder) == [
        "On 8 cores of 1 node, the best split is 8 ranks × 1 thread: 10 s; 4 ranks × 2 threads "
        "takes 1.2 times as long; 1 rank × 8 threads takes 2 times as long.",
        "On 16 cores of 2 nodes, the best mean is that of 8 ranks × 2 threads: 5 s, but 2 ranks × "
        "8 threads cannot be told from it; 16 ranks × 1 thread takes 1.4 times as long.",
    ]


@pytest.mark.slow
def test_the_best_split_of_each_problem(folder, two_cores):
    keys = study(
        command="echo Loop {t}",
        metric=LOGS["metric"] | {"ranks": "max"},
        scaling="compare",
        parameters={"threads": [1, 2], "size": [1, 2]},
        derived={"replicas": "2 // threads", "t": "3 if threads == size else 6"},
    )
    folder.measure_all(**keys)
    first, second, doubt = split_sentences(folder)
    assert "at size = 1, the best split is 2 ranks × 1 thread: 3 s" in first
    assert "at size = 2, the best split is 1 rank × 2 threads: 3 s" in second
    assert "also differ in t;" in doubt
