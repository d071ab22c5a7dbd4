"""The names of a study's parameters."""

import re

from scalestudy.config.models import Study
from scalestudy.model.column_names import are_repetitions
from scalestudy.model.outline import COLUMN
from scalestudy.model.placeholders import BUILD_DIR, CHECKOUT, RUN_DIR, STUDY_DIR


def parameter_names(study: Study) -> list[str]:
    if study.workload or study.command:
        return [*study.parameters, *study.derived]
    in_pattern = re.findall(r"\{([A-Za-z_]\w*)\}", study.profiles or study.logs or "")
    columns = study.metric.column if study.table and study.metric else None
    is_wide = isinstance(columns, list) and not are_repetitions(columns)
    listed = study.parameters if study.table else {}  # a table's candidates name its columns
    others = dict.fromkeys(
        [*in_pattern, *study.metadata, *study.series, *listed, *([COLUMN] if is_wide else [])]
    )
    return [*(name for name in others if name != study.scale), study.scale]


def series_names(study: Study) -> list[str]:
    if study.logs and "series" in study.model_fields_set:  # the others follow from these
        return [name for name in study.series if name != study.scale]
    if study.table or study.profiles or study.logs:
        return parameter_names(study)[:-1]
    swept = [name for name, values in study.parameters.items() if len(values) > 1]
    return [name for name in swept if name != study.scale]


def folder_names(study: Study) -> list[str]:
    """The placeholders of the folders that the study has, unless a parameter has that name."""
    has = {STUDY_DIR: True, RUN_DIR: study.is_private, BUILD_DIR: bool(study.build)}
    has[CHECKOUT] = bool(study.repository)
    return [name for name in has if has[name] and name not in parameter_names(study)]


def names_in_formulas(study: Study) -> set[str]:
    return names_in_formula(" ".join(study.derived.values()))


def names_in_formula(formula: str) -> set[str]:
    return set(re.findall(r"[A-Za-z_]\w*", formula))
