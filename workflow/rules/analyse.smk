rule close_runs:
    input:
        workfiles.OPEN_RUNS,
        wiring.run_markers,
    output:
        workfiles.INVENTORY,
    log:
        f"{workfiles.LOGS}/close_runs/{{study}}.log",
    wildcard_constraints:
        study=wiring.open_study_pattern,
    localrule: True
    conda:
        "shell.yaml"
    params:
        python=wiring.python,
        function=stages.CLOSING,
        outline=wiring.outline,
    message:
        "Closing the runs of {wildcards.study}"
    shell:
        "{params.python:q} -P -m scalestudy.execution.stages {params.function} {params.outline:q}"
        " 2>&1 | tee {log:q} >&2"


for stage in stages.STAGES:

    rule:
        name:
            stage.name
        input:
            workfiles.INVENTORY,
            [f"{layout.STUDIES}/{{study}}/{name}" for name in stage.inputs],
            wiring.further_inputs(stage),
        output:
            [
                as_output(path)
                for path in (f"{layout.STUDIES}/{{study}}/{name}" for name in stage.outputs)
            ],
        log:
            f"{workfiles.LOGS}/{stage.name}/{{study}}.log",
        wildcard_constraints:
            study=wiring.study_pattern(stage.applies),
        localrule: True
        conda:
            "shell.yaml"
        params:
            python=wiring.python,
            function=stage.function,
            outline=wiring.outline,
        message:
            "Making {output[0]}"
        shell:
            "{params.python:q} -P -m scalestudy.execution.stages {params.function} {params.outline:q}"
            " 2>&1 | tee {log:q} >&2"
