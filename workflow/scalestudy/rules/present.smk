# One job draws all of a study's figures, since loading the libraries takes longer than drawing.
for scaling in wiring.scalings:

    rule:
        name:
            f"draw_{scaling}"
        input:
            workfiles.INVENTORY,
            "results/studies/{study}/scaling.csv",
        output:
            wiring.figure_files(*wiring.scalings[scaling]),
        log:
            f"{workfiles.LOGS}/draw_{scaling}/{{study}}.log",
        wildcard_constraints:
            study=wiring.study_pattern(scaling),
        localrule: True
        conda:
            "shell.yaml"
        params:
            python=wiring.python,
            outline=wiring.outline,
        message:
            "Drawing the figures of {wildcards.study}"
        shell:
            "{params.python:q} -P -m scalestudy.driver.stages draw {params.outline:q}"
            " 2>&1 | tee {log:q} >&2"


rule draw_precisions:
    input:
        workfiles.INVENTORY,
        "results/studies/{study}/precision.csv",
    output:
        wiring.figure_files("precision"),
    log:
        f"{workfiles.LOGS}/draw_precisions/{{study}}.log",
    localrule: True
    conda:
        "shell.yaml"
    params:
        python=wiring.python,
        outline=wiring.outline,
    message:
        "Drawing the precisions of {wildcards.study}"
    shell:
        "{params.python:q} -P -m scalestudy.driver.stages draw_precisions {params.outline:q}"
        " 2>&1 | tee {log:q} >&2"
