rule estimate:
    """Model all numeric parameters together, and estimate the points that were not run."""
    input:
        inputs_of("estimate"),
    output:
        outputs_of("estimate"),
    log:
        log_of("estimate"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("estimate"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"


rule draw_surface:
    """Draw the metric at every candidate, with the measured points marked."""
    input:
        inputs_of("draw_surface"),
    output:
        outputs_of("draw_surface"),
    log:
        log_of("draw_surface"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("draw_surface"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"
