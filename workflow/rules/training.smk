rule split_steps:
    """Divide each rank's training step into its parts, in steps.csv."""
    input:
        inputs_of("split_steps"),
    output:
        outputs_of("split_steps"),
    log:
        log_of("split_steps"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("split_steps"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"


rule rate_flops:
    """Set each point's FLOP/s against its device's peak, in flops.csv."""
    input:
        inputs_of("rate_flops"),
    output:
        outputs_of("rate_flops"),
    log:
        log_of("rate_flops"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("rate_flops"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"


rule draw_steps:
    """Draw the parts of a training step."""
    input:
        inputs_of("draw_steps"),
    output:
        outputs_of("draw_steps"),
    log:
        log_of("draw_steps"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("draw_steps"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"
