"""Sites that differ from the plain test cluster, each on a real Slurm that is set up so."""

import os
import shlex
import time
from pathlib import Path

import pytest

from cluster import FAST, ON_BOTH, ask, tables
from helpers import BIN, PROBE, require, study, wait_for

pytestmark = [pytest.mark.workflow, pytest.mark.slurm]
WHOLE = "PartitionName=whole Nodes=ALL OverSubscribe=EXCLUSIVE"
CPU_PARTITION = (
    "NodeName=c1 CPUs=8 RealMemory=8000 State=CLOUD\nPartitionName=cpu Nodes=c1 Default=YES"
)


def wrap_sbatch(folder, script):
    """As a site does. The script has the real one as $real."""
    wrapper = folder.path.parent / "site/sbatch"
    wrapper.parent.mkdir()
    wrapper.write_text(f"#!/bin/bash\nreal={ask(folder, 'which', 'sbatch')}\n{script}\n")
    wrapper.chmod(0o755)
    folder.prefix = [*folder.prefix, "sh", "-c", f'PATH={wrapper.parent}:$PATH exec "$@"', "sh"]


def ranks_of(folder, name, variable):
    return [[r.get(variable) for r in folder.probes(i)] for i in folder.column(name, "run_id")]


@ON_BOTH
@pytest.mark.parametrize("plugin", ["task/none", "task/affinity"])
def test_on_a_whole_node_partition_a_run_keeps_to_its_shape(folder, site, two_cores, plugin):
    site(CONFIG=WHOLE, CPUS="2", TASK_PLUGIN=plugin)
    folder.configure(
        {"cluster": {"partition": "whole", "time": "1h"}},
        once=study(command=PROBE, launch="once", parameters={"threads": [1, 2]}),
        each=study(command=PROBE, launch="each", parameters={"gpus": 1}),
    )
    assert "At most 6.00 core-hours and 12.00 GPU-hours" in folder.run(
        "scalestudy", "plan", "--profile", "slurm"
    )
    folder.run("snakemake", *tables("once", "each"), *FAST)
    assert [len(cpus) for (cpus,) in ranks_of(folder, "once", "cpus")] == [1, 2]
    assert [len(cpus) for (cpus,) in ranks_of(folder, "each", "cpus")] == [1]
    assert ranks_of(folder, "each", "CUDA_VISIBLE_DEVICES") == [["0"]]
    assert ranks_of(folder, "each", "ROCR_VISIBLE_DEVICES") == [["0"]]
    assert not any("cores" in notes for notes in folder.column("once", "notes"))


@pytest.mark.alone
@pytest.mark.usefixtures("on_the_cluster")
def test_where_nothing_can_bind_a_run_it_is_told_what_it_took(folder, two_cores):
    busy = "timeout 3 sh -c 'while :; do :; done'"
    folder.configure(s=study(command=f"{busy} & {busy} || wait", parameters={"threads": 1}))
    folder.run("snakemake", *tables("s"), *tables("s", file="findings.csv"), *FAST)
    assert folder.column("s", "notes") == ["could use more cores than it asked for"]
    found = {row["kind"]: row["message"] for row in folder.table("s", "findings.csv")}
    assert "asked for 1 core and kept" in found["cpu_binding"]


def test_the_recommended_lines_get_what_was_measured(folder, site):
    site(THREADS="2")
    cluster = {"partition": "short", "gpu_type": "fake", "constraint": "kind2", "time": 2}
    cluster |= {"sbatch": "--begin=now --mail-user='a b'", "srun": "--gpus-per-task=1"}
    folder.configure(
        {"cluster": cluster}, s=study(command=PROBE, launch="each", parameters={"gpus": 2})
    )
    folder.run("snakemake", *tables("s"), *FAST)
    lines = [line.strip() for line in folder.run("scalestudy", "recommend").splitlines()]
    script = [
        line.replace("PROGRAM", "printenv CUDA_VISIBLE_DEVICES")
        for line in lines
        if line.startswith(("#SB", "srun"))
    ]
    assert "#SBATCH --threads-per-core=1" in script and "--begin" not in " ".join(script)
    Path("job.sh").write_text("\n".join(["#!/bin/bash", *script, ""]))
    job_id = ask(folder, "sbatch", "--parsable", "--wait", "--output=job.log", "job.sh")

    def got(job_id):
        shown = ask(folder, "scontrol", "show", "job", job_id).split()
        return [
            own for own in shown if own.startswith(("NumCPUs", "Partition", "NodeList", "TresPerN"))
        ]

    assert got(job_id) == got(folder.column("s", "slurm_job_id")[0])
    assert sorted(Path("job.log").read_text().split()) == ["0", "1"]
    assert ranks_of(folder, "s", "CUDA_VISIBLE_DEVICES") == [["0", "1"]]


@pytest.mark.usefixtures("on_the_cluster")
def test_a_setup_that_unloads_everything_also_slurm(folder):
    purge = "unset $(compgen -e SLURM_) LD_LIBRARY_PATH; export PATH=/nowhere PYTHONHOME=/nowhere"
    command = 'echo "$RANK $PATH ${LD_LIBRARY_PATH-none}"'
    folder.configure(s=study(command=command, setup=purge, parameters={"nodes": 2}))
    folder.run("snakemake", *tables("s"), *FAST)
    assert folder.logs(folder.column("s", "run_id")[0]) == [f"{n} /nowhere none\n" for n in (0, 1)]


@ON_BOTH
@pytest.mark.parametrize("grace_s", [0, 10])
def test_a_job_that_is_preempted_for_good_is_an_interrupted_run(folder, site, grace_s):
    low = f"PartitionName=low Nodes=n1 PriorityTier=0 PreemptMode=CANCEL GraceTime={grace_s}"
    site(CONFIG=f"PreemptType=preempt/partition_prio\nPreemptMode=CANCEL\n{low}")
    command = "[ -e began ] || { touch began; sleep 600; }"
    folder.configure({"cluster": {"partition": "low"}}, s=study(command=command))
    driver = folder.start("snakemake", *tables("s"), *FAST)
    wait_for(Path("began").exists)
    ask(folder, "sbatch", "--exclusive", "--nodelist=n1", "--output=/dev/null", "--wrap=true")
    folder.finish(driver, status=1)
    (run,) = folder.table("s")
    assert (run["status"], run["cause"]) == ("cancelled", "Slurm job 1 ended as PREEMPTED")
    folder.run("snakemake", *tables("s"), *FAST)
    assert folder.column("s", "status") == ["ok"]


@pytest.mark.usefixtures("on_the_cluster")
@pytest.mark.parametrize(
    "script",
    [
        'echo "Welcome to Big 2"; echo 4711; "$real" "$@"; s=$?; echo "-> 12345 SUs left"; exit $s',
        '"$real" "$@" >/dev/null; echo "sbatch: Socket timed out on send/recv" >&2; exit 1',
        'echo "Big 2"; exec "$real" "$@" --job-name=theirs --comment=theirs',
    ],
    ids=["banner", "queued but reported as failed", "renamed"],
)
def test_behind_a_wrapper_of_sbatch_jobs_keep_their_ids(folder, script):
    wrap_sbatch(folder, script)
    folder.configure(s=study(command="echo $SLURM_JOB_ID", parameters={"n": [1, 2]}))
    output = folder.run("snakemake", *tables("s"), *FAST)
    for run in folder.table("s"):
        assert folder.logs(run["run_id"]) == [f"{run['slurm_job_id']}\n"]
        assert f"(job {run['slurm_job_id']})" in output


@pytest.mark.usefixtures("on_the_cluster")
def test_a_wrapper_that_queues_nothing_and_says_all_is_well(folder):
    older = ask(folder, "sbatch", "--parsable", "--output=/dev/null", "--wrap=true")
    time.sleep(4)
    wrap_sbatch(folder, f'echo "Project 2024 is out of hours"; echo {older}')
    folder.configure(s=study())
    output = folder.run("snakemake", *tables("s"), *FAST, status=1)
    assert "sbatch queued no job: Project 2024 is out of hours" in output


@pytest.mark.usefixtures("on_the_cluster")
def test_a_refusal_is_told_though_slurm_lists_the_job(folder):
    folder.configure({"cluster": {"sbatch": "--exclude=n1"}}, s=study(parameters={"nodes": 2}))
    output = folder.run("snakemake", *tables("s"), *FAST, status=1)
    assert "sbatch queued no job" in output and "configuration is not available" in output


@pytest.mark.usefixtures("on_the_cluster")
def test_jobs_that_would_never_begin_are_cancelled(folder):
    failed = ask(folder, "sbatch", "--parsable", "--output=/dev/null", "--wrap=false")
    command = "[ -e job ] || { echo $SLURM_JOB_ID >job; sleep 600; }"
    folder.configure(
        never=study(cluster={"sbatch": f"--dependency=afterok:{failed}"}),
        held=study(command=command),
    )
    driver = folder.start("snakemake", *tables("never", "held"), *FAST)
    job_id = wait_for(lambda: Path("job").exists() and Path("job").read_text().strip())
    ask(folder, "scontrol", "requeuehold", job_id)
    output = folder.finish(driver, status=1)
    assert "(DependencyNeverSatisfied) for over" in output
    assert f"Cancelled Slurm job {job_id}" in output
    assert folder.column("held", "status") == ["cancelled"]


@pytest.mark.usefixtures("on_the_cluster")
def test_a_driver_inside_a_job_keeps_slurm_conf(folder):
    assert ask(folder, "printenv", "SLURM_CONF") and not Path("/etc/slurm/slurm.conf").exists()
    folder.configure(s=study(command="srun hostname", launch="once"))
    driver = shlex.join([str(BIN / "snakemake"), *tables("s"), *FAST])
    ask(folder, "srun", "--mem=1G", "sh", "-c", driver)
    assert folder.column("s", "status") == ["ok"]


def test_amd_gpus(folder, site):
    site(GRES_FLAGS="amd_gpu_env")
    ask(folder, "sbatch", "--gpus=1", "--nodelist=n1", "--output=/dev/null", "--wrap=sleep 600")
    keys = {"launch": "each", "resources": {"constraint": "kind1"}}
    folder.configure(s=study(command=PROBE, parameters={"gpus": 2}, **keys))
    folder.run("snakemake", *tables("s"), *FAST)
    assert ranks_of(folder, "s", "ROCR_VISIBLE_DEVICES") == [["1,2", "1,2"]]
    assert ranks_of(folder, "s", "CUDA_VISIBLE_DEVICES") == [["0,1", "0,1"]]


@ON_BOTH
@pytest.mark.usefixtures("on_the_cluster")
def test_a_gpu_for_each_task_and_other_ways_to_ask(folder):
    keys = {"command": PROBE, "launch": "each"}
    folder.configure(
        {"cluster": {"srun": ["--gpus-per-task=1"]}},
        s=study(parameters={"gpus": 8}, **keys),
        cpu=study(**keys),
        unasked=study(parameters={"gpus": 6}, cluster={"gpu_option": "none", "srun": []}, **keys),
        typed=study(parameters={"gpus": 4}, cluster={"gpu_type": "fake"}, **keys),
        gres=study(
            parameters={"gpus": 3}, cluster={"gpu_option": "gres", "exclusive": True}, **keys
        ),
    )
    folder.run("snakemake", *tables("s", "cpu", "unasked", "typed", "gres"), *FAST)
    assert ranks_of(folder, "s", "CUDA_VISIBLE_DEVICES") == [list("01230123")]
    assert folder.column("cpu", "status") == ["ok"]
    assert ranks_of(folder, "unasked", "CUDA_VISIBLE_DEVICES") == [["0,1,2"] * 6]
    assert ranks_of(folder, "typed", "CUDA_VISIBLE_DEVICES") == [list("0123")]
    assert ranks_of(folder, "gres", "CUDA_VISIBLE_DEVICES") == [list("012")]


def test_a_site_that_picks_the_partition_and_wants_gres(folder, site):
    site(CONFIG=CPU_PARTITION)
    folder.configure(
        {"cluster": {"gpu_option": "gres"}},
        s=study(command=PROBE, launch="each", parameters={"gpus": 2}),
    )
    assert "in cluster.partition: main, short" in folder.run(
        "scalestudy", "plan", "--profile", "slurm"
    )
    wrap_sbatch(
        folder,
        """case " $* " in *" -p "*|*" --partition"*|*" --gpus"*) echo refused >&2; exit 1;; esac
        case " $* " in *" --gres=gpu"*) set -- --partition=main "$@";; esac
        exec "$real" "$@"
        """,
    )
    folder.run("snakemake", *tables("s"), *FAST)
    assert ranks_of(folder, "s", "CUDA_VISIBLE_DEVICES") == [["0,1", "0,1"]]


def test_a_site_whose_slurm_knows_of_no_gpus(folder, site):
    site(GPUS="0")
    keys = {"setup": "export CUDA_VISIBLE_DEVICES=0,1,2,3", "launch": "each"}  # NVML's part
    folder.configure(
        {"cluster": {"gpus_per_node": 4}}, s=study(command=PROBE, parameters={"gpus": 2}, **keys)
    )
    folder.run("snakemake", *tables("s"), *FAST)
    assert ranks_of(folder, "s", "CUDA_VISIBLE_DEVICES") == [["0,1", "0,1"]]
    assert ask(folder, "sacct", "-XnPo", "AllocCPUS") == "8"


@pytest.mark.usefixtures("on_the_cluster")
def test_master_addr_of_setup_is_kept_and_that_of_the_login_shell_is_not(folder, monkeypatch):
    require(os.geteuid() == 0, "namespaces need root")
    monkeypatch.setenv("MASTER_ADDR", "of-another-job")
    keys = {"command": PROBE, "parameters": {"nodes": 2}}
    fast = 'export MASTER_ADDR="$(hostname)i" MASTER_PORT=12345'
    folder.configure(
        own=study(setup=fast, **keys),
        plain=study(setup="true", **keys),
        local=study(setup="export MASTER_ADDR=localhost", **keys),
    )
    folder.run("snakemake", *tables("own", "plain", "local"), *FAST)
    assert ranks_of(folder, "own", "MASTER_ADDR") == [["host1i"] * 2]
    assert ranks_of(folder, "own", "MASTER_PORT") == [["12345"] * 2]
    for name in ("plain", "local"):
        assert ranks_of(folder, name, "MASTER_ADDR") == [["host1"] * 2]
