"""From a study folder's Snakefile to a plan: how Snakemake was called, and with what config."""

import atexit
import contextlib
import io
import sys
from pathlib import Path
from typing import Any

from snakemake.cli import parse_args

from scalestudy.config.loading import is_meant_for_us
from scalestudy.execution import lock, summary
from scalestudy.execution.planning import prepare
from scalestudy.execution.slurm import executor
from scalestudy.execution.snakemake import patches
from scalestudy.execution.snakemake.handover import CONFIG, Handover
from scalestudy.execution.snakemake.hooks import Hooks
from scalestudy.execution.snakemake.logger import Handler
from scalestudy.execution.snakemake.passes import CLOSING_RULE, Pass
from scalestudy.execution.snakemake.terminal import fail, plain_errors, say
from scalestudy.execution.snakemake.wiring import PlannedWiring, RefusingWiring, Wiring
from scalestudy.model import layout
from scalestudy.model.errors import InputError


def connect(workflow: Any, configfile: Path) -> Wiring:
    if not workflow.is_main_process:
        return Wiring()
    arguments, handover = _arguments(), Handover()
    atexit.register(handover.go_on)  # before the lock's own, so that it comes after it
    executor.keep_the_way_to_slurm()
    handler = Handler(workflow)
    # A dry run keeps Snakemake's own listing.
    if not (arguments.dryrun or arguments.touch or arguments.executor in ("dryrun", "touch")):
        patches.around_execution(workflow, handler.take_over, handler.display.close)
    settings = workflow.config_settings
    files = settings.configfiles
    # Snakemake would pass --configfile on to the jobs, which fail if it is half edited by then.
    settings.configfiles = []
    overrides = {key: value for key, value in settings.config.items() if is_meant_for_us(key)}
    if handover.is_continued:
        files, configfile = [], CONFIG
    with plain_errors():
        if not arguments.dryrun:
            lock.take(unlock=arguments.unlock)
        try:
            prepared = prepare(
                files,
                overrides,
                through_slurm=arguments.executor == "slurm",
                cores=arguments.cores or arguments.jobs,
                default=configfile,
                may_begin_a_round=handover.may_go_on,
                resolved=handover.repositories,
            )
            handover.check(prepared.survey.plan)
        except InputError as error:  # a rule of the user's may be about to make a missing file
            return RefusingWiring(str(error))
        cores = workflow.resource_settings.cores or 1
        is_rule_graph = bool(arguments.rulegraph or arguments.filegraph)
        wiring = PlannedWiring(
            prepared, cores, is_dry_run=arguments.dryrun, is_rule_graph=is_rule_graph
        )
    if arguments.report and any(path.exists() for path in wiring.outdated_files - {layout.PACK}):
        fail("Some tables or figures are outdated; run snakemake without --report first")
    prepared.warnings.extend(
        f"note: --config {key} means nothing to scalestudy, and is left to your own rules"
        for key in settings.config
        if key not in overrides
    )
    if not handover.is_continued:
        say([*summary.about_site(prepared.survey.site), *prepared.warnings])
    this_pass = Pass(workflow, prepared, handover)
    patches.stop_at_rule_if(workflow, CLOSING_RULE, this_pass.is_a_round)
    patches.add_hooks(
        workflow, Hooks(workflow, prepared, wiring.outdated_files, this_pass, handler)
    )
    return wiring


def _arguments() -> Any:
    """The executor is not set until after the Snakefile is read, nor at all in a dry run.

    The profile cannot tell us through `config:` either: the user's own --config replaces that.
    """
    with contextlib.redirect_stderr(io.StringIO()):
        arguments = parse_args(sys.argv[1:])[1]
    if arguments.executor not in (None, "local", "slurm", "dryrun", "touch"):
        fail(f"scalestudy runs locally or through Slurm, not {arguments.executor}")
    if arguments.no_hooks:
        fail("scalestudy freezes each run's spec in a hook; leave out --no-hooks")
    return arguments
