rule build_environment:
    """Install the framework that a built-in workload needs."""
    output:
        touch(workfiles.ENVIRONMENT_MARKER),
    log:
        f"{workfiles.LOGS}/build_environment/{{environment}}.log",
    # Before any run, or the runs that need it would lose their turns.
    priority: 1_000_000
    localrule: True
    conda:
        no_environment
    params:
        python=wiring.python,
        pins=lambda wildcards: wiring.environments[wildcards.environment].pins,
        folder=lambda wildcards: wiring.environments[wildcards.environment].folder,
    message:
        "Installing {params.pins} into {params.folder}; this takes minutes, once (log: {log})"
    shell:
        "{params.python:q} -P -m scalestudy.execution.build_environment {params.pins:q} {params.folder:q}"
        " >{log:q} 2>&1"


rule build_variant:
    """Make one variant of a study's program, in results/builds."""
    output:
        touch(workfiles.BUILD_MARKER),
    log:
        f"{workfiles.LOGS}/build_variant/{{build}}.log",
    priority: 1_000_000
    localrule: True
    conda:
        no_environment
    params:
        python=wiring.python,
    message:
        "Building {wildcards.build}"
    shell:
        "{params.python:q} -P -m scalestudy.measure.build {wildcards.build:q} >{log:q} 2>&1"


rule measure:
    """Make one run, on this machine or as a Slurm job, and record it in results/runs."""
    input:
        wiring.environment_marker,
        wiring.build_marker,
        wiring.smaller_batches,
    output:
        touch(workfiles.RUN_MARKER),
    log:
        f"{workfiles.LOGS}/measure/{{run}}.log",
    priority: wiring.priority
    conda:
        no_environment
    threads: wiring.run_threads
    resources:
        **wiring.run_resources,
    params:
        python=wiring.python,
    message:
        "Measuring {wildcards.run}"
    shell:
        "{params.python:q} -P -m scalestudy.measure {wildcards.run:q} >{log:q} 2>&1"


rule close_runs:
    """Wait until all of a study's runs have ended, and keep Slurm's accounting of them."""
    input:
        workfiles.OPEN_RUNS,
        wiring.run_markers,
    output:
        touch(workfiles.CLOSED_RUNS),
    log:
        log_of("close_runs"),
    wildcard_constraints:
        study=wiring.open_study_pattern,
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("close_runs"),
    message:
        "Closing the runs of {wildcards.study}"
    shell:
        "{params.command} >{log:q} 2>&1"
