rule analyse_scaling:
    """Work out each point's value, speedup and efficiency, in scaling.csv."""
    input:
        inputs_of("analyse_scaling"),
    output:
        outputs_of("analyse_scaling"),
    log:
        log_of("analyse_scaling"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("analyse_scaling"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"


rule draw_scaling:
    """Draw speedup, efficiency and the metric under strong or weak scaling."""
    input:
        inputs_of("draw_scaling"),
    output:
        outputs_of("draw_scaling"),
    log:
        log_of("draw_scaling"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("draw_scaling"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"


rule draw_comparison:
    """Draw speedup and the metric as bars, for a comparison."""
    input:
        inputs_of("draw_comparison"),
    output:
        outputs_of("draw_comparison"),
    log:
        log_of("draw_comparison"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("draw_comparison"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"


rule draw_sizes:
    """Draw the metric against the size of the problem."""
    input:
        inputs_of("draw_sizes"),
    output:
        outputs_of("draw_sizes"),
    log:
        log_of("draw_sizes"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("draw_sizes"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"
