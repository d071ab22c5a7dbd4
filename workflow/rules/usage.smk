rule collect_usage:
    """Join each run's samples to Slurm's accounting, in usage.csv and attempts.csv."""
    input:
        inputs_of("collect_usage"),
    output:
        outputs_of("collect_usage"),
    log:
        log_of("collect_usage"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("collect_usage"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"


rule recommend:
    """Work out the memory, time and cores to ask for, in requests.csv."""
    input:
        inputs_of("recommend"),
    output:
        outputs_of("recommend"),
    log:
        log_of("recommend"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("recommend"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"


rule draw_usage:
    """Draw what runs used: over time, by point, and against their request."""
    input:
        inputs_of("draw_usage"),
    output:
        outputs_of("draw_usage"),
    log:
        log_of("draw_usage"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("draw_usage"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"
