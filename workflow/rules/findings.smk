rule find_causes:
    """Say why the curve bends and what is wasted, in findings.csv."""
    input:
        inputs_of("find_causes"),
    output:
        outputs_of("find_causes"),
    log:
        log_of("find_causes"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("find_causes"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"
