def as_output(path):
    if path.endswith((".svg", "scaling.csv", "findings.csv")):  # for `snakemake --report`
        return report(path, category="{study}", labels={"file": path.rpartition("/")[2]})
    return directory(path[:-1]) if path.endswith("/") else path
