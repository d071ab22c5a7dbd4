rule write_paper_tables:
    """Write tables and a methods paragraph into paper/, as Markdown and LaTeX."""
    input:
        inputs_of("write_paper_tables"),
    output:
        outputs_of("write_paper_tables"),
    log:
        log_of("write_paper_tables"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("write_paper_tables"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"
