rule take_inventory:
    input:
        workfiles.OPEN_RUNS,
        wiring.run_markers,
    output:
        workfiles.INVENTORY,
    log:
        f"{workfiles.LOGS}/take_inventory/{{study}}.log",
    wildcard_constraints:
        study=wiring.open_study_pattern,
    localrule: True
    conda:
        "shell.yaml"
    params:
        python=wiring.python,
        outline=wiring.outline,
    message:
        "All runs of {wildcards.study} have ended"
    shell:
        "{params.python:q} -P -m scalestudy.driver.stages inventory {params.outline:q}"
        " 2>&1 | tee {log:q} >&2"


rule collect_runs:
    input:
        workfiles.INVENTORY,
    output:
        "results/studies/{study}/runs.csv",
    log:
        f"{workfiles.LOGS}/collect_runs/{{study}}.log",
    localrule: True
    conda:
        "shell.yaml"
    params:
        python=wiring.python,
        outline=wiring.outline,
    message:
        "Collecting {output}"
    shell:
        "{params.python:q} -P -m scalestudy.driver.stages collect {params.outline:q}"
        " 2>&1 | tee {log:q} >&2"


rule analyse_scaling:
    input:
        workfiles.INVENTORY,
        "results/studies/{study}/runs.csv",
    output:
        "results/studies/{study}/scaling.csv",
    log:
        f"{workfiles.LOGS}/analyse_scaling/{{study}}.log",
    localrule: True
    conda:
        "shell.yaml"
    params:
        python=wiring.python,
        outline=wiring.outline,
    message:
        "Computing {output}"
    shell:
        "{params.python:q} -P -m scalestudy.driver.stages analyse {params.outline:q}"
        " 2>&1 | tee {log:q} >&2"


rule compare_precisions:
    input:
        workfiles.INVENTORY,
        "results/studies/{study}/runs.csv",
    output:
        "results/studies/{study}/precision.csv",
    log:
        f"{workfiles.LOGS}/compare_precisions/{{study}}.log",
    wildcard_constraints:
        study=wiring.precision_study_pattern,
    localrule: True
    conda:
        "shell.yaml"
    params:
        python=wiring.python,
        outline=wiring.outline,
    message:
        "Computing {output}"
    shell:
        "{params.python:q} -P -m scalestudy.driver.stages compare_precisions {params.outline:q}"
        " 2>&1 | tee {log:q} >&2"
