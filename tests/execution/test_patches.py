"""What we replace in Snakemake and its Slurm plugin is as we know it.

When one of these fails after an upgrade, read what has changed upstream, mend or drop the patch
that the test names, and then take the new digest from the failure.
"""

import ast
import hashlib
import inspect
import textwrap

import snakemake_executor_plugin_slurm as plugin
from snakemake.api import Workflow
from snakemake.dag import DAG
from snakemake.scheduling.job_scheduler import JobScheduler
from snakemake_executor_plugin_slurm.utils import delete_slurm_environment


def digest(function):
    """Of its code, whatever its comments and layout."""
    code = ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(function))))
    return hashlib.sha256("".join(code.split()).replace('"', "'").encode()).hexdigest()[:12]


def lines_with(word, function):
    return [line.strip() for line in inspect.getsource(function).splitlines() if word in line]


def test_add_hooks_knows_workflow_execute():
    assert lines_with("self._on", Workflow.execute) == [
        f"self._{hook}(self.logger_manager.get_logfile())"
        for hook in ("onstart", "onsuccess", "onerror")
    ]
    for hook in ("onstart", "onsuccess", "onerror"):
        assert lines_with("self._on", getattr(Workflow, hook)) == [f"self._{hook} = func"]
    source = inspect.getsource(Workflow.execute)
    assert source.index("self.scheduler = ") < source.index("self._onstart")


def test_the_handler_knows_when_the_scheduler_logs_a_start_and_an_end():
    source = inspect.getsource(JobScheduler.schedule)
    assert source.index("self.running.update(run)") < source.index("LogEvent.JOB_STARTED")
    assert source.index("LogEvent.JOB_STARTED") < source.index("self.run(")
    assert lines_with("print_progress", JobScheduler._finish_jobs) == ["if self.print_progress:"]


def test_restart_only_if_knows_job_scheduler_handle_error():
    assert digest(JobScheduler._handle_error) == "2b7e05b927bf"
    assert lines_with("self._handle_error(", JobScheduler._error_jobs)


def test_pace_only_submissions_and_keep_runs_alone_know_job_scheduler_job_selector():
    assert digest(JobScheduler.job_selector) == "fc616be94f5a"
    assert lines_with("job_selector", JobScheduler.schedule) == ["run = self.job_selector(needrun)"]


def test_submit_only_if_knows_job_scheduler_run():
    assert digest(JobScheduler.run) == "8c8930d5f510"
    assert lines_with("self.run(", JobScheduler.schedule) == ["self.run(", "self.run(runjobs)"]
    assert lines_with("self._local_executor", JobScheduler.schedule)


def test_take_over_knows_how_the_slurm_plugin_submits():
    assert digest(plugin.Executor.run_job) == "f0d8816ce0f8"
    assert digest(plugin.Executor.run_jobs) == "fa209dab5b7f"
    assert lines_with("_fallback_account_arg", plugin.Executor.get_account_arg)
    assert lines_with("_fallback_partition", plugin.Executor.get_partition_arg)


def test_keep_the_way_to_slurm_knows_the_slurm_plugins_delete_slurm_environment():
    assert digest(delete_slurm_environment) == "a86b72289b60"
    assert lines_with("delete_slurm_environment()", plugin.Executor)


def test_take_over_knows_how_the_slurm_plugin_watches():
    assert inspect.isasyncgenfunction(plugin.Executor.check_active_jobs)
    assert lines_with("self.check_active_jobs(", plugin.Executor._wait_for_jobs)
    assert lines_with("next_seconds_between_status_checks", plugin.Executor.sleep)
    assert digest(plugin.query_job_status) == "bf5bbb64c706"
    assert lines_with("await query_job_status(", plugin.Executor)


def test_stop_at_rule_if_knows_how_the_dag_is_built_and_cut():
    assert lines_with("_build_dag", Workflow.execute) == ["self._build_dag()"]
    assert digest(DAG.set_until_jobs) == "b201129aef81"
    assert lines_with("self.untilrules", DAG.in_until)


def test_a_pass_knows_when_the_user_has_ended_the_scheduler():
    assert lines_with("_user_kill", JobScheduler.exit_gracefully)
