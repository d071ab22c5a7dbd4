# The rules of the package. The Snakefile of a study folder loads them as a module.

from scalestudy.execution import steps, workfiles
from scalestudy.model import layout

wiring = config["wiring"]


include: "common.smk"


wildcard_constraints:
    study=wiring.study_pattern(),
    run=wiring.run_pattern,


rule all:
    """Measure what is missing, and make every study's tables and figures and the report."""
    default_target: True
    input:
        wiring.targets,
        str(layout.REPORT),
    log:
        f"{workfiles.LOGS}/all.log",
    localrule: True
    conda:
        no_environment
    message:
        "All tables and figures are up to date"
    shell:
        "date >{log:q}"


include: "measure.smk"


for name, topic in steps.DECLARED.items():
    if topic.steps:

        include: f"{name}.smk"


include: "publish.smk"
