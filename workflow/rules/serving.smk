rule analyse_serving:
    """Rank a server's settings, in serving.csv, settings.csv and roofline.csv."""
    input:
        inputs_of("analyse_serving"),
    output:
        outputs_of("analyse_serving"),
    log:
        log_of("analyse_serving"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("analyse_serving"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"


rule draw_serving:
    """Draw a server's latency, settings, threads and roofline."""
    input:
        inputs_of("draw_serving"),
    output:
        outputs_of("draw_serving"),
    log:
        log_of("draw_serving"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("draw_serving"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"
