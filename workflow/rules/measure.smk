rule build_environment:
    output:
        touch(workfiles.ENVIRONMENT_MARKER),
    log:
        f"{workfiles.LOGS}/build_environment/{{environment}}.log",
    # Before any run, or the runs that need it would lose their turns.
    priority: 1_000_000
    localrule: True
    conda:
        "shell.yaml"
    params:
        python=wiring.python,
        pins=lambda wildcards: wiring.environments[wildcards.environment].pins,
        folder=lambda wildcards: wiring.environments[wildcards.environment].folder,
    message:
        "Installing {params.pins} into {params.folder}; this takes minutes, once (log: {log})"
    shell:
        "{params.python:q} -P -m scalestudy.execution.build_environment {params.pins:q} {params.folder:q}"
        " >{log:q} 2>&1 || (tail -n 8 {log:q} >&2; exit 1)"


rule measure:
    input:
        wiring.environment_marker,
    output:
        touch(workfiles.RUN_MARKER),
    log:
        f"{workfiles.LOGS}/measure/{{run}}.log",
    priority: wiring.priority
    conda:
        "shell.yaml"
    threads: wiring.run_threads
    resources:
        **wiring.run_resources,
    params:
        python=wiring.python,
    message:
        "Measuring {wildcards.run}"
    shell:
        "{params.python:q} -P -m scalestudy.measure {wildcards.run:q} 2>&1 | tee {log:q} >&2"
