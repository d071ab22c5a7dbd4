rule write_report:
    input:
        index_file=workfiles.INDEX,
        studies=wiring.targets,
    output:
        report(str(store.REPORT), category="All studies", labels={"file": "report.html"}),
    log:
        f"{workfiles.LOGS}/write_report.log",
    localrule: True
    conda:
        "shell.yaml"
    params:
        python=wiring.python,
        function=stages.REPORT,
    message:
        "Making {output}"
    shell:
        "{params.python:q} -P -m scalestudy.driver.stages {params.function} {input.index_file:q}"
        " 2>&1 | tee {log:q} >&2"


rule pack:
    input:
        index_file=workfiles.INDEX,
        page=str(store.REPORT),
    output:
        str(store.PACK),
    log:
        f"{workfiles.LOGS}/pack.log",
    localrule: True
    conda:
        "shell.yaml"
    params:
        python=wiring.python,
    message:
        "Making {output}"
    shell:
        "{params.python:q} -P -m scalestudy.driver.pack {input.index_file:q} 2>&1 | tee {log:q} >&2"
