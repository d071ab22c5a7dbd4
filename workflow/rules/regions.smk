rule collect_profiles:
    """Read the profiles into profiles.csv, and their call trees into regions.csv."""
    input:
        inputs_of("collect_profiles"),
    output:
        outputs_of("collect_profiles"),
    log:
        log_of("collect_profiles"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("collect_profiles"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"


rule break_down:
    """Split efficiency into balance, communication and computation, in breakdown.csv."""
    input:
        inputs_of("break_down"),
    output:
        outputs_of("break_down"),
    log:
        log_of("break_down"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("break_down"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"


rule draw_regions:
    """Draw the time of each region, and the factors of efficiency."""
    input:
        inputs_of("draw_regions"),
    output:
        outputs_of("draw_regions"),
    log:
        log_of("draw_regions"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("draw_regions"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"


rule model_regions:
    """Fit an Extra-P model to each region, in models.csv."""
    input:
        inputs_of("model_regions"),
    output:
        outputs_of("model_regions"),
    log:
        log_of("model_regions"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("model_regions"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"


rule draw_models:
    """Draw the models of the largest regions over their measurements."""
    input:
        inputs_of("draw_models"),
    output:
        outputs_of("draw_models"),
    log:
        log_of("draw_models"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("draw_models"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"


rule export_experiment:
    """Write the regions into extra-p/, as files that Extra-P's own programs open."""
    input:
        inputs_of("export_experiment"),
    output:
        outputs_of("export_experiment"),
    log:
        log_of("export_experiment"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("export_experiment"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"
