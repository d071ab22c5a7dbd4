rule write_report:
    input:
        workfiles.INDEX,
        wiring.targets,
    output:
        report(str(layout.REPORT), category="All studies", labels={"file": "report.html"}),
    log:
        f"{workfiles.LOGS}/write_report.log",
    localrule: True
    conda:
        "shell.yaml"
    params:
        python=wiring.python,
        index_file=wiring.index,
        function=stages.REPORT,
    message:
        "Making {output}"
    shell:
        "{params.python:q} -P -m scalestudy.execution.stages {params.function} {params.index_file:q}"
        " 2>&1 | tee {log:q} >&2"


rule pack:
    input:
        workfiles.INDEX,
        str(layout.REPORT),
        workfiles.set_up_files(),
    output:
        str(layout.PACK),
    log:
        f"{workfiles.LOGS}/pack.log",
    localrule: True
    conda:
        "shell.yaml"
    params:
        python=wiring.python,
        index_file=wiring.index,
    message:
        "Making {output}"
    shell:
        "{params.python:q} -P -m scalestudy.execution.pack {params.index_file:q} 2>&1 | tee {log:q} >&2"
