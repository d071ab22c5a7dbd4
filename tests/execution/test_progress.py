"""What an invocation prints while it runs: in a log, and on a terminal."""

import contextlib
import fcntl
import os
import re
import signal
import struct
import subprocess
import termios
import threading
from pathlib import Path

import pytest

from cluster import FAST, tables
from helpers import BIN, LAPTOP, TAKES_TURNS, study, wait_for
from scalestudy import store
from scalestudy.execution.progress import screen, wording
from scalestudy.execution.progress.runs import Runs
from scalestudy.execution.progress.tally import Tally
from scalestudy.execution.survey import take_survey
from scalestudy.execution.systems import Site
from scalestudy.model.cost import Cost

RUNS = "results/studies/s/runs.csv"
HASH = r"[0-9a-f]{12}"
OF_SNAKEMAKE = "Error in rule|RuleException|WorkflowError|Traceback|Job stats|jobid|Reason:"
PRINTS_ITS_TIME = {"metric": {"kind": "time", "pattern": r"took (\S+)"}, "scaling": "size"}
GATED = "touch began-{n}; until [ -e go-{n} ]; do sleep 0.1; done"


class Terminal:
    """Snakemake in the foreground of a pseudo-terminal."""

    def __init__(self, folder, *arguments):
        self._keyboard, its_end = os.openpty()
        fcntl.ioctl(its_end, termios.TIOCSWINSZ, struct.pack("4H", 30, 100, 0, 0))

        def take_the_terminal():
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
            signal.signal(signal.SIGINT, signal.SIG_DFL)

        self.process = subprocess.Popen(
            [*folder.prefix, BIN / "snakemake", *arguments],
            **dict.fromkeys(["stdin", "stdout", "stderr"], its_end),
            env=os.environ | {"TERM": "xterm", "COLUMNS": "100"},
            start_new_session=True,
            preexec_fn=take_the_terminal,
        )
        folder.keep_track_of(self.process)
        os.close(its_end)
        self.written = b""
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with contextlib.suppress(OSError):  # as the other end closes
            while more := os.read(self._keyboard, 65536):
                self.written += more

    @property
    def screen(self):
        """With the moves of the cursor that Rich makes."""
        lines = [""]
        text = self.written.decode(errors="replace")
        for part in re.split(r"(\n|\r|\x1b\[[0-9;?]*[A-Za-z])", text):
            if part == "\n":
                lines.append("")
            elif part == "\x1b[2K":
                lines[-1] = ""
            elif part == "\x1b[1A":
                lines.pop()
            elif not part.startswith(("\r", "\x1b")):
                lines[-1] += part
        return "\n".join(lines)

    def shows(self, pattern):
        def is_there():
            has_ended = self.process.poll() is not None
            found = re.search(pattern, self.screen)
            assert found or not has_ended, self.screen
            return found

        return wait_for(is_there, seconds=200)

    def type(self, keys):
        os.write(self._keyboard, keys)

    def finish(self, status):
        assert self.process.wait(900) == status, self.screen
        self._reader.join(10)
        os.close(self._keyboard)
        return self.screen


def row(done, running, queued, failed):
    return rf"\ns +[#.]+ +{done} +{running} +{queued} +{failed} +"


@pytest.mark.workflow
@TAKES_TURNS
def test_four_runs_in_a_log(folder, two_cores):
    keys = {"command": "echo took {s}", "derived": {"s": "1 + 4 / threads"}, "repetitions": 2}
    metric = PRINTS_ITS_TIME["metric"]
    folder.configure(s=study(parameters={"threads": [1, 2]}, metric=metric, **keys))
    printed = folder.snakemake()
    assert len(printed) <= 3000
    assert not re.search(f"{HASH}|{OF_SNAKEMAKE}|\x1b", printed)
    ends = re.findall(
        r"^\[(\d)/4\] s threads=(\d), run (\d): (\d) s(; \w+ \d+ s left)?$", printed, re.M
    )
    assert [(number, bool(left)) for number, *_, left in ends] == [(n, n != "4") for n in "1234"]
    assert sorted("".join(end[1:4]) for end in ends) == ["115", "125", "213", "223"]
    assert "speedup 1.67" in printed.partition("[4/4]")[2]
    (log,) = Path(".snakemake/log").iterdir()
    assert log.read_text().count("(Rule: measure)") == 4


@pytest.mark.workflow
@TAKES_TURNS
def test_the_live_table_a_failure_and_ctrl_c(folder):
    fail = r"seq -f 'line %g' 40; printf '\033]0;title\007no [red]way\n'; exit 3"
    command = f"{GATED}; [ -e fail ] || exit 0; {fail}"
    folder.configure(s=study(command=command, parameters={"n": [1, 2, 3, 4]}, scaling="size"))
    with Path("Snakefile").open("a") as snakefile:
        snakefile.write('\nonerror:\n    raise ValueError("my hook is broken")\n')
    terminal = Terminal(folder, "--cores", "all", RUNS)

    def running():
        return terminal.shows(r"Running s n=(\d), run 1, for \d+ s$")[1]

    terminal.shows(row(0, 1, 3, 0) + "unknown +0.0+[0-9]+ core-hours")
    Path(f"go-{running()}").touch()
    terminal.shows(row(1, 1, 2, 0) + r"roughly \d+ s")
    Path("fail").touch()
    Path(f"go-{(second := running())}").touch()
    terminal.shows(row(1, 1, 1, 1))
    # While the third still runs.
    assert f"[2/4] s n={second}, run 1: failed: exited with status 3" in terminal.screen
    assert "| line 40\n" in terminal.screen and "| line 20" not in terminal.screen
    assert "no [red]way" in terminal.screen and b"\x1b]0" not in terminal.written
    assert "line 1\n" in Path(terminal.shows(r"Its log: (\S+)")[1]).read_text()
    assert terminal.screen.count("time left") == 1

    wait_for(Path(f"began-{running()}").exists)
    terminal.type(b"\x03")
    shown = terminal.finish(1)
    assert "Interrupted." in shown and "makes the runs that are left: 2" in shown
    ours, _, of_the_hook = shown.partition("makes the runs that are left")
    assert not re.search(f"{OF_SNAKEMAKE}|time left", ours)
    assert "my hook is broken" in of_the_hook
    assert terminal.written.rfind(b"\x1b[?25h") > terminal.written.rfind(b"\x1b[?25l")


@pytest.mark.workflow
@TAKES_TURNS
def test_verbose_and_quiet(folder):
    folder.configure(s=study(command="echo took {n}", parameters={"n": [1]}, **PRINTS_ITS_TIME))
    printed = folder.snakemake(RUNS, "--verbose")
    assert "Job stats" in printed and "[1/1] s n=1, run 1: 1 s" in printed
    command = "echo took {n}; test {n} = 2"
    folder.configure(s=study(command=command, parameters={"n": [2, 3]}, **PRINTS_ITS_TIME))
    printed = folder.snakemake(RUNS, "--quiet", status=1)
    assert re.findall(r"/2\] (.*): ", printed) == ["s n=3, run 1: failed: exited with status 1"]


@pytest.mark.workflow
@TAKES_TURNS
def test_a_checkpoint_a_missing_output_and_the_table(folder):
    with Path("Snakefile").open("a") as snakefile:
        snakefile.write(f"""
rule forgetful:
    output: "never.txt"
    priority: 10
    shell: "true"
checkpoint choose:
    output: touch("chosen")
rule mine:
    input: lambda wildcards: checkpoints.choose.get() and "{RUNS}"
    output: touch("mine")
""")
    folder.configure(s=study(command=GATED, parameters={"n": [1]}), t=study())
    terminal = Terminal(folder, "-c1", "-k", "--latency-wait", "1", "never.txt", "mine")
    terminal.shows(row(0, 1, 0, 0))
    Path("go-1").touch()
    shown = terminal.finish(1)
    assert "MissingOutputException" in shown and "Measuring 1 run on this machine" in shown
    assert re.search(row(1, 0, 0, 0), shown) and not re.search(r"\nt +[#.]", shown)


@pytest.mark.workflow
@TAKES_TURNS
def test_the_study_goes_on_when_nobody_reads(folder):
    command = "[ -e once ] || { touch once; sleep 60; }"
    folder.configure(s=study(command=command, resources={"time": "2s", "max_time": "60s"}))
    driver = folder.start("snakemake", "--cores", "all", RUNS)
    assert any("Measuring 1 run" in line for line in driver.stdout)
    driver.stdout.close()
    driver.wait(900)
    assert folder.column("s", "status") == ["ok"]


@pytest.mark.workflow
def test_the_users_rules_keep_their_words_and_errors(folder):
    with Path("Snakefile").open("a") as snakefile:
        snakefile.write(
            '\nonstart:\n    logger.info("Good morning")\n'
            '\nrule mine:\n    output: "{name}.mine"\n    shell: "echo my own words; exit 7"\n'
        )
    folder.configure(s=study())
    printed = folder.snakemake("a.mine", status=1)
    for part in (
        "Good morning",
        "Running rule mine name=a",
        "my own words\n",
        "Error in rule mine",
    ):
        assert part in printed
    assert "exit status 7" in Path(re.search(r"Snakemake's log: (\S+)", printed)[1]).read_text()


@pytest.mark.workflow
def test_a_wrong_config_or_a_step_that_fails_says_why(folder):
    Path("t.csv").write_text("p,t\n1,8\n2,5\n")
    table = {"table": "t.csv", "scale": "p", "scaling": "size"}
    folder.configure(s=table | {"metric": {"kind": "time", "column": "seconds"}})
    printed = folder.snakemake(RUNS, status=1)
    assert 't.csv has no column "seconds"' in printed and len(printed) < 200

    folder.configure(s=table | {"metric": {"kind": "time", "column": "t"}})
    with Path("Snakefile").open("a") as snakefile:
        snakefile.write('\nonstart:\n    Path("t.csv").write_text("p,u\\n1,8\\n")\n')
    printed = folder.snakemake(RUNS, status=1)
    assert 'no column "t"' in printed and "The step collect_runs failed" in printed
    assert not re.search(OF_SNAKEMAKE, printed)


@pytest.mark.workflow
@pytest.mark.slurm
def test_the_live_table_through_slurm(folder, on_the_cluster):
    """Each run takes both nodes, so one waits in the queue."""
    parameters = {"n": [1, 2], "replicas": 2, "nodes": 2}
    folder.configure(
        {"cluster": {"exclusive": True}},
        s=study(command=GATED, parameters=parameters, scaling="size"),
    )
    terminal = Terminal(folder, *tables("s"), *FAST)
    terminal.shows(row(0, 1, 1, 0))
    Path("go-" + terminal.shows(r"Running s n=(\d)")[1]).touch()
    terminal.shows(row(1, 1, 0, 0))
    Path("go-" + terminal.shows(r"Running s n=(\d)")[1]).touch()
    shown = terminal.finish(0)
    spent = float(terminal.shows(row(2, 0, 0, 0) + r"none +(\S+) core-hours")[1])
    records = map(folder.record, folder.column("s", "run_id"))
    assert spent + 5e-5 >= sum(2 * record["held_s"] for record in records) / 3600 > 0
    assert not re.search(f"{HASH}|{OF_SNAKEMAKE}", shown)


def test_a_job_that_is_requeued_is_queued_again(folder):
    plan = folder.plan()
    runs, (run_id,) = Runs(take_survey(plan, Site(LAPTOP, can_measure=True))), plan.jobs
    runs.expect({run_id}, {"s"})
    runs.launched[run_id] = "7"

    def is_running(pending):
        runs.note_pending(pending)
        assert not list(runs.look_at_jobs())
        return run_id in runs.under_way()

    assert not is_running({"7"})
    store.write_bytes(store.RunFolder(run_id).claim, b"")
    assert [is_running(pending) for pending in ({"7"}, {"7"}, {"7"}, set())] == [
        True,
        False,
        False,
        True,
    ]


@pytest.fixture
def tally(folder):
    """Two runs each at 1, 2 and 4 threads, by those two numbers."""
    outline = folder.plan(parameters={"threads": [1, 2, 4]}, repetitions=2).studies["s"]
    tally = Tally(outline)
    for run in outline.runs:
        tally.add(f"{run.parameters['threads']}.{run.repetition}", run)
    return tally


def finish(tally, run_id, seconds):
    tally.end(run_id, has_failed=False)
    tally.learn(tally.runs[run_id], seconds)


def test_the_time_left(tally):
    assert tally.time_left({}) is None
    finish(tally, "4.1", 10)
    left = tally.time_left({"2.1": 5})
    assert (left.seconds, left.longest_s, left.is_rough) == (10 + 15 + 20 + 2 * 40, 40, True)
    finish(tally, "2.1", 15)
    finish(tally, "1.1", 25)
    left = tally.time_left({})
    assert wording.duration(left) == "about 50 s"
    assert wording.duration(left, side_by_side=3) == "about 25 s"
    assert tally.time_left({"4.2": 60}) is None  # it has run for six times as long as its like
    tally.reopen("1.1")
    assert tally.time_left({}).seconds == 75


def test_the_table_counts_what_running_runs_have_spent(tally):
    finish(tally, "4.1", 900)
    tally.spend(Cost(cores=4, gpus=0, seconds=900))
    tally.end("2.1", has_failed=True)
    under_way = {"1.1": Cost(cores=1, gpus=0, seconds=1800)}
    _, wide = wording.table([tally], under_way, is_slurm=True, width=100)
    assert (
        " ".join(wide.split()) == "s #####........... 1 1 3 1 roughly 2.2 h + queue 1.50 core-hours"
    )
    assert max(map(len, wording.table([tally], under_way, is_slurm=True, width=80))) <= 80


def test_on_a_terminal_the_answer_is_folded_beside_its_labels():
    assert screen.folded("  How sure  One run-time is in results/studies/s/runs.csv", 26) == (
        "  How sure  One run-time\n            is in\n            results/studies/s/runs.csv"
    )
