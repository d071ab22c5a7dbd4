"""Files that change while a run is under way, and the files that its record vouches for."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from helpers import LAPTOP, study, wait_for
from scalestudy import store
from scalestudy.execution import survey
from scalestudy.execution.systems import Site
from scalestudy.measure import file_events
from scalestudy.measure.inputs import Inputs
from scalestudy.store.records import Record
from scalestudy.store.staleness import what_changed

FILES = "b b.bash b.awk x.rb x.js m.mk env.sh local.py sub/b.bash src/a.c src/deep/b.c out.txt"
EDIT_AND_RESTORE = "cp -p {0} kept; echo edited >{0}; cp -p kept {0}"
REMOVE_AND_RESTORE = "cp {0} kept; rm {0}; echo edited >{0}; rm {0}; cp kept {0}"  # as git does


def shell(text):
    subprocess.run(["bash", "-ec", text], check=True)


@pytest.fixture(autouse=True)
def files(folder):
    for name in FILES.split():
        store.write_bytes(Path(name), f"# {name}\n".encode())


def judged(folder, meanwhile="", in_setup="", last=None, **keys):
    """The record of a run in which these shell lines stand for all that happens to files."""
    job, *_ = folder.plan(**keys).jobs.values()
    with ExitStack() as held:
        inputs = Inputs(job.spec, folder.path, held)
        inputs.before_setup()
        shell(in_setup)
        inputs.before_command()
        shell(meanwhile)
        return inputs.judged(Record(run_id="r", status="ok", value=1, wall_time_s=1), last)


def local_programs(record):
    return {name for name in record.programs if not name.startswith("/")}


@pytest.mark.parametrize(
    ("meanwhile", "name"),
    [
        ("echo edited >src/a.c", "src/a.c"),
        ("cp src/a.c kept; echo edited >src/a.c; cat kept >src/a.c", "src/a.c"),
        (EDIT_AND_RESTORE.format("src/a.c"), "src/a.c"),
        (EDIT_AND_RESTORE.format("src/a.c") + "; touch -r kept src/a.c", "src/a.c"),
        ("cp -p src/a.c kept; sed -i s/a/b/ src/a.c; mv kept src/a.c", "src/a.c"),
        (REMOVE_AND_RESTORE.format("src/a.c"), "src/a.c"),
        ("mv src/a.c kept; echo edited >src/a.c; mv kept src/a.c", "src/a.c"),
        ("mv src/deep kept; cp -r sub src/deep; rm -r src/deep; mv kept src/deep", "src/deep/b.c"),
        ("ln -sfn ../x.rb src/link; ln -sfn ../b src/link", "src/link"),
        ("echo new >src/deep/new.c", "src/deep/new.c"),
        ("echo new >src/deep/new.c; rm src/deep/new.c", "src/deep"),
        ("rm src/a.c", "src/a.c"),
        ("rm -r src", "src/a.c"),
    ],
)
@pytest.mark.parametrize("pattern", ["src", "src/**/*"])
def test_a_change_of_sources_cancels_the_run(folder, meanwhile, name, pattern):
    Path("src/link").symlink_to("../b")
    record = judged(folder, meanwhile, sources=pattern)
    assert (record.status, record.value, record.wall_time_s) == ("cancelled", None, None)
    assert name in record.cause


def test_an_edit_that_this_kernel_does_not_see_cancels_it_too(folder, monkeypatch):
    monkeypatch.setattr(file_events.FileEvents, "watch", lambda *_: None)  # as on another host
    meanwhile = "sleep 0.05; " + EDIT_AND_RESTORE.format("src/a.c")
    assert judged(folder, meanwhile, sources="src").status == "cancelled"


def test_an_edit_during_setup_may_have_been_compiled(folder):
    in_setup = EDIT_AND_RESTORE.format("src/a.c")
    assert judged(folder, in_setup=in_setup, setup="make", sources="src").status == "cancelled"


@pytest.mark.parametrize(
    "command",
    [
        "cat src/a.c",
        "chmod +x src/a.c; touch src/a.c",
        "ln src/a.c linked; rm linked",
        "mkdir src/__pycache__; touch src/__pycache__/a.pyc src/.a.c.swp",
        "date >src/a.c; date >src/result.txt; date >src/tmp; rm src/tmp",
        "touch beside; rm beside",
    ],
)
def test_what_a_run_plainly_does_itself_is_no_edit(folder, command):
    record = judged(folder, command, command=command, sources="src")
    assert (record.status, record.notes) == ("ok", [])


def test_setup_may_build_among_the_sources(folder):
    build = "rm -f src/prog; cp /bin/true src/prog; echo deps >src/prog.d$$"
    for _ in range(2):
        record = judged(folder, in_setup=build, setup="make -B", command="src/prog", sources="src")
        assert (record.status, local_programs(record)) == ("ok", {"src/prog"})


@pytest.mark.parametrize(
    "meanwhile", [EDIT_AND_RESTORE.format("src/a.c"), "rm $(mktemp -p src)", "date >>b.bash"]
)
def test_the_same_change_in_two_attempts_is_the_runs_own(folder, meanwhile):
    keys = {"command": "bash b.bash", "sources": "src"}
    first = judged(folder, meanwhile, **keys)
    second = judged(folder, meanwhile, last=first, **keys)
    assert (first.status, second.status) == ("cancelled", "ok")
    assert "its own doing" in second.notes[0]


def test_sources_that_still_differ_never_count(folder):
    first = judged(folder, "date >>src/a.c", sources="src")
    assert judged(folder, "date >>src/a.c", last=first, sources="src").status == "cancelled"


@pytest.mark.parametrize("meanwhile", ["echo edited >b", EDIT_AND_RESTORE.format("b")])
@pytest.mark.parametrize("command", ["bash b", "awk -fb", "nice sh <b", ". ./b"])
def test_an_edit_of_a_named_script_cancels_the_run(folder, command, meanwhile):
    record = judged(folder, meanwhile, command=command)
    assert (record.status, local_programs(record)) == ("cancelled", set())


@pytest.mark.parametrize(
    ("keys", "names"),
    [
        ("bash b", "b"),
        ("bash -o pipefail b.bash", "b.bash"),
        ("awk -f b.awk", "b.awk"),
        ("awk -fb.awk", "b.awk"),
        ("gawk --file=b.awk", "b.awk"),
        ("ruby x.rb | node x.js", "x.rb x.js"),
        ("make -f m.mk", "m.mk"),
        ("make -C src -f a.c", "src/a.c"),
        ("unheard-of --input b", "b"),
        ("sh<b", "b"),
        (". ./env.sh; true", "env.sh"),
        ("bash -c 'echo $#; sh -c \"bash b\"'", "b"),
        ("# it's a comment\ntrue\nbash \\\n b", "b"),
        ("echo $(bash b) `ruby x.rb`", "b x.rb"),
        ("bash $STUDY/b", "b"),
        ("cd sub && bash b.bash", "sub/b.bash"),
        ("(cd sub; true); bash b.bash", "b.bash"),
        ("python3 -m local", "local.py"),
        ({"command": "cd sub; bash b.bash", "wrapper": "sh b"}, "b sub/b.bash"),
        ({"setup": "cc src/*.c"}, "src/a.c"),
        ("cat b >out.txt", "b"),
        ("cat out.txt; true 2>>./out.txt", ""),
        ("tool -o out.txt", ""),
        ("tool --output=out.txt", ""),
        ("true | tee -a out.txt", ""),
        ("cat /proc/cpuinfo /dev/null /dev/stdin /sys/kernel/uevent_seqnum config/config.yaml", ""),
        (f"echo {'long' * 2000} '' '2 * 3' \"it's\"", ""),
    ],
    ids=lambda value: str(value)[:40],
)
def test_the_record_has_the_files_that_the_run_reads(folder, monkeypatch, keys, names):
    monkeypatch.setenv("STUDY", str(folder.path))
    record = judged(folder, **keys if isinstance(keys, dict) else {"command": keys})
    assert local_programs(record) == set(names.split())
    assert not any(name.startswith(("/proc", "/dev", "/sys")) for name in record.programs)


@pytest.mark.parametrize("write", ["date >out.txt", "cat out.txt >kept; cat kept >out.txt"])
def test_a_named_file_that_was_written_is_output(folder, write):
    for when in ({"meanwhile": write}, {"in_setup": write, "setup": "prepare"}):
        record = judged(folder, command="bash b out.txt", **when)
        assert (record.status, local_programs(record)) == ("ok", {"b"})


@pytest.mark.parametrize("key", ["command", "setup"])
def test_a_program_that_the_run_compiles_is_watched_through_its_source(folder, key):
    when = {"meanwhile" if key == "command" else "in_setup": "cp /bin/true prog"}
    keys = {"command": "./prog"} | {key: "cc -o prog src/a.c && ./prog"}
    for _ in range(2):
        record = judged(folder, **when, **keys)
        assert (record.status, local_programs(record)) == ("ok", {"src/a.c"})


@pytest.mark.parametrize("compiler", ["cc", "g++-12", "mpif90", "/opt/cuda/bin/nvcc"])
def test_a_compilers_default_output_is_no_edit(folder, compiler):
    shell("cp /bin/true prog")
    record = judged(folder, "cp /bin/false prog", command=f"{compiler} src/a.c && ./prog")
    assert (record.status, local_programs(record)) == ("ok", {"src/a.c"})


def test_setup_may_write_the_scripts_that_are_run(folder):
    keys = {"setup": "generate; . ./env.sh", "command": "bash b.bash"}
    record = judged(folder, in_setup="date >env.sh; date >b.bash", **keys)
    assert (record.status, record.notes) == ("ok", [])


@pytest.mark.parametrize(("setup", "watched"), [("make", {"prog"}), ("make N={n}", set())])
def test_a_program_that_each_point_builds_anew_makes_no_run_stale(folder, setup, watched):
    keys = {"setup": setup, "command": "./prog", "parameters": {"n": [1, 2]}}
    record = judged(folder, in_setup="cp /bin/true prog", **keys)
    assert (record.status, local_programs(record)) == ("ok", watched)


def test_the_run_may_remove_the_directory_that_setup_chose(folder):
    (job,) = folder.plan(setup="cd sub", command="rm -r ../sub", sources="src").jobs.values()
    assert folder.measure(job.spec)["status"] == "ok"


def test_large_data_is_left_out_and_a_large_executable_is_not(folder):
    for name in ("b", "out.txt"):
        os.truncate(name, 5 << 20)
    Path("b").chmod(0o755)
    assert local_programs(judged(folder, command="./b out.txt")) == {"b"}


@pytest.mark.slow
def test_a_real_run_whose_source_is_edited_and_restored(folder):
    Path("src/a.c").write_text("echo t=1")
    wait = "touch {0}; until [ -e {1} ]; do sleep 0.05; done"
    command = f"{wait.format('begun', 'edited')}; sh ../src/a.c; {wait.format('ran', 'restored')}"
    keys = {"sources": "src", "setup": "cd sub", "metric": {"kind": "time", "pattern": "t=(.)"}}
    ((run_id, job),) = folder.plan(command=command, **keys).jobs.items()
    store.write(store.RunFolder(run_id).spec, job.spec)
    process = folder.start("python", "-m", "scalestudy.measure", run_id)
    wait_for(Path("sub/begun").exists)
    shell("cp -p src/a.c kept; echo echo t=9 >src/a.c; touch sub/edited")
    wait_for(Path("sub/ran").exists)
    shell("cp -p kept src/a.c; touch sub/restored")
    folder.finish(process)
    assert "src/a.c changed" in folder.record(run_id)["cause"]
    store.set_aside(run_id)
    record = folder.measure(job.spec)
    assert (record["value"], record["changed_files"]) == (1, [])


@pytest.mark.slow
def test_an_edited_script_makes_runs_stale_and_their_own_output_does_not(folder):
    Path("b.bash").write_text(f"{sys.executable} -Sc 'import os; print(os.getpid())' >$1")
    plan = folder.plan(command="bash b.bash out.txt", repetitions=2)
    for job in plan.jobs.values():
        folder.measure(job.spec)

    def changes():
        found = survey.take_survey(plan, Site(LAPTOP, can_measure=True))
        return [what_changed(found.plan.studies["s"], state) for state in found.states["s"]]

    assert changes() == [[], []]
    Path("b.bash").write_text("true")
    assert changes() == [["b.bash"], ["b.bash"]]


@pytest.mark.workflow
def test_the_other_runs_go_on_after_one_that_an_edit_has_cancelled(folder):
    Path("b.bash").write_text("[ -e edited ] || { touch edited; echo >>b.bash; }\n")
    folder.configure(s=study(command="bash b.bash", parameters={"n": [1, 2]}))
    runs = "results/studies/s/runs.csv"
    assert "runs them again" in folder.snakemake(runs, status=1)
    assert sorted(folder.column("s", "status")) == ["cancelled", "ok"]
    folder.snakemake(runs)
    assert folder.column("s", "status") == ["ok", "ok"]
