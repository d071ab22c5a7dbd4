rule count_budget:
    """Set what the runs have cost against the budget and the full grid, in budget.csv."""
    input:
        inputs_of("count_budget"),
    output:
        outputs_of("count_budget"),
    log:
        log_of("count_budget"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("count_budget"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"
