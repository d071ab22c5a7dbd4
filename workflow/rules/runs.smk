rule collect_runs:
    """List each run, or each row of an imported table, in runs.csv."""
    input:
        inputs_of("collect_runs"),
    output:
        outputs_of("collect_runs"),
    log:
        log_of("collect_runs"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("collect_runs"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"


rule list_profiles:
    """List each imported profile as a run, in runs.csv."""
    input:
        inputs_of("list_profiles"),
    output:
        outputs_of("list_profiles"),
    log:
        log_of("list_profiles"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("list_profiles"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"
