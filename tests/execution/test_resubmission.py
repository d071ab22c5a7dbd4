"""A run that ran out of time or memory goes again with more."""

import pytest

from helpers import CLUSTER, make_tables
from scalestudy import store
from scalestudy.execution.survey import take_survey
from scalestudy.execution.systems import Site
from scalestudy.store.records import Record


@pytest.mark.workflow
def test_a_local_timeout_goes_again_with_more(folder):
    folder.plan(
        command="[ -e once ] || { touch once; sleep 600; }",
        resources={"time": "4s", "max_time": "12s"},
    )
    assert "At most" in folder.scalestudy("plan")
    assert "goes again with time 8s" in folder.snakemake("results/studies/s/attempts.csv")
    assert folder.column("s", "status", "attempts.csv") == ["timeout", "ok"]


def test_out_of_memory_as_a_site_with_cgroups_spells_it(folder):
    plan = folder.plan(CLUSTER, resources={"mem": "1G", "max_mem": "4G"})
    ((run_id, job),) = plan.jobs.items()
    run = store.RunFolder(run_id)
    store.write(run.spec, job.spec)
    store.write(run.record, Record(run_id=run_id, status="failed", cause="was killed by signal 9"))
    assert take_survey(plan, Site(CLUSTER, can_measure=False)).to_measure == []
    run.accounting.write_text(
        "JobID|State|ExitCode\n7|OUT_OF_ME+|0:125\n7.batch|OUT_OF_ME+|0:125\n"
    )
    survey = take_survey(plan, Site(CLUSTER, can_measure=False))
    assert (survey.to_measure, survey.job(run_id).spec.request.mem_mib) == ([run_id], 2048)
    make_tables(plan.studies["s"])
    assert (
        folder.column("s", "status")
        == folder.column("s", "status", "usage.csv")
        == ["out_of_memory"]
    )
