rule compare_precisions:
    """Set each precision's speed and loss against fp32's, in precision.csv."""
    input:
        inputs_of("compare_precisions"),
    output:
        outputs_of("compare_precisions"),
    log:
        log_of("compare_precisions"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("compare_precisions"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"


rule draw_precisions:
    """Draw each precision's speedup and change of loss."""
    input:
        inputs_of("draw_precisions"),
    output:
        outputs_of("draw_precisions"),
    log:
        log_of("draw_precisions"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("draw_precisions"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"
