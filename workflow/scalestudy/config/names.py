"""The names of a study's parameters."""

import re

from scalestudy.config.models import Study


def parameter_names(study: Study) -> list[str]:
    if study.workload or study.command:
        return [*study.parameters, *study.derived]
    in_pattern = re.findall(r"\{([A-Za-z_]\w*)\}", study.profiles or "")
    others = dict.fromkeys([*in_pattern, *study.metadata, *study.series])
    return [*(name for name in others if name != study.scale), study.scale]


def series_names(study: Study) -> list[str]:
    if study.table or study.profiles:
        return parameter_names(study)[:-1]
    swept = [name for name, values in study.parameters.items() if len(values) > 1]
    return [name for name in swept if name != study.scale]


def names_in_formulas(study: Study) -> set[str]:
    return set(re.findall(r"[A-Za-z_]\w*", " ".join(study.derived.values())))
