rule write_report:
    """Put every study's answer, figures and tables on one page, results/report.html."""
    input:
        wiring.targets,
        f"{workfiles.DUE}/write_report",
    output:
        report(str(layout.REPORT), category="All studies", labels={"file": "report.html"}),
    log:
        f"{workfiles.LOGS}/write_report.log",
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("write_report"),
    message:
        "Making {output}"
    shell:
        "{params.command} >{log:q} 2>&1"


rule pack:
    """Pack all that rebuilds the results elsewhere into results/pack.tar.gz."""
    input:
        str(layout.REPORT),
        f"{workfiles.DUE}/pack",
    output:
        str(layout.PACK),
    log:
        f"{workfiles.LOGS}/pack.log",
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("pack"),
    message:
        "Making {output}"
    shell:
        "{params.command} >{log:q} 2>&1"
