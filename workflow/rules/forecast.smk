rule forecast:
    """Give an account of each series: its shape, laws, forecast and options."""
    input:
        inputs_of("forecast"),
    output:
        outputs_of("forecast"),
    log:
        log_of("forecast"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("forecast"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"


rule draw_options:
    """Draw time against cost, with the recommended choice marked."""
    input:
        inputs_of("draw_options"),
    output:
        outputs_of("draw_options"),
    log:
        log_of("draw_options"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("draw_options"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"
