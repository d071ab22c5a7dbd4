# What the rules share. A step's files are declared in its topic: scalestudy/topics/*/__init__.py.


def inputs_of(rule):
    return lambda wildcards: wiring.inputs(rule, wildcards)


def outputs_of(rule):
    """Only for the studies that have the step."""
    folder = f"{layout.STUDIES}/{{study,{wiring.study_pattern(rule)}}}"
    return [as_output(folder, file) for file in steps.STEPS[rule].outputs]


def as_output(folder, file):
    path = f"{folder}/{file.rstrip('/')}"
    if file.endswith((".svg", "scaling.csv", "findings.csv")):  # for `snakemake --report`
        return report(path, category="{study}", labels={"file": file.rpartition("/")[2]})
    return directory(path) if file.endswith("/") else path


def log_of(rule):
    return f"{workfiles.LOGS}/{rule}/{{study}}.log"


def command_of(rule):
    return lambda wildcards: wiring.command(rule, wildcards)


def no_environment(wildcards):
    """Also under `--sdm conda`, a measured program runs in the environment that the user is in."""
    return None
