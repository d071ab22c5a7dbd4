rule trace_history:
    """Set each revision against the one before it, in history.csv."""
    input:
        inputs_of("trace_history"),
    output:
        outputs_of("trace_history"),
    log:
        log_of("trace_history"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("trace_history"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"


rule draw_history:
    """Draw speed and efficiency over the revisions, with the steps marked."""
    input:
        inputs_of("draw_history"),
    output:
        outputs_of("draw_history"),
    log:
        log_of("draw_history"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("draw_history"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"


rule draw_two_revisions:
    """Draw the curves of two revisions, and their ratio."""
    input:
        inputs_of("draw_two_revisions"),
    output:
        outputs_of("draw_two_revisions"),
    log:
        log_of("draw_two_revisions"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("draw_two_revisions"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"
