rule forecast:
    """Fit the scaling laws, and write forecast.csv, laws.csv and decisions.csv."""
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
        "{params.command} 2>&1 | tee {log:q} >&2"
