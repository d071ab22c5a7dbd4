# The rules of the package. The Snakefile of a study folder loads them as a module.

from scalestudy.execution import stages
from scalestudy.execution.snakemake import workfiles
from scalestudy.model import layout

wiring = config["wiring"]


wildcard_constraints:
    study=wiring.study_pattern(),
    run=wiring.run_pattern,


# It has a command so that it always runs: the hooks then report failed runs every time.
rule all:
    default_target: True
    input:
        wiring.targets,
        str(layout.REPORT),
    log:
        f"{workfiles.LOGS}/all.log",
    localrule: True
    conda:
        "shell.yaml"
    message:
        "All tables and figures are up to date"
    shell:
        "date >{log:q}"


include: "common.smk"
include: "measure.smk"
include: "analyse.smk"
include: "publish.smk"
