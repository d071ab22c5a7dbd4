"""Pydantic's errors, in the user's terms."""

from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from scalestudy.config import models
from scalestudy.model.errors import suggest
from scalestudy.model.placeholders import SHAPE_NAMES

_SECTIONS: dict[str, type[BaseModel]] = {
    "cluster": models.Cluster,
    "resources": models.Resources,
    "metric": models.MetricSettings,
    "check": models.CheckSettings,
    "plot": models.Plot,
    "load": models.LoadSettings,
    "forecast": models.Forecast,
    "price": models.Price,
    "budget": models.BudgetSettings,
    "regions": models.Regions,
}
_PATTERN_ADVICE = {
    models.PATH_PATTERN: "should be a path that starts with /; the host and port are the run's own",
    models.HEADER_PATTERN: "a header's name has letters, digits and -",
    models.NAME_PATTERN: "a name has letters, digits and _, and does not start with a digit",
    models.STUDY_NAME_PATTERN: "a study's name has up to 100 letters, digits, _, . and -",
}


def describe_all(error: ValidationError, content: dict[str, Any]) -> str:
    messages: dict[str, str] = {}
    for detail in error.errors(include_url=False):
        # Pydantic gives an error for each member of a union; one a key is enough.
        messages.setdefault(_key(detail, content), describe(detail))
    return "\n".join(f"{key}: {message}" for key, message in list(messages.items())[:20])


def _key(detail: ErrorDetails, content: Any) -> str:
    steps: list[str] = []
    for step in detail["loc"]:
        if isinstance(content, list) and isinstance(step, int) and "check" in steps[2:]:
            content = content[step]
            continue
        if not isinstance(content, dict):
            break
        if isinstance(step, int) and step not in content:  # one check, taken for a list of one
            continue
        if step in content or detail["type"] == "missing":
            steps.append(str(step))
            content = content.get(step)
    return ".".join(steps)


def describe(detail: ErrorDetails) -> str:
    location, found, context = detail["loc"], detail["input"], detail.get("ctx", {})
    match detail["type"]:
        case "extra_forbidden":
            return _unknown_key(location)
        case "missing":
            return f"is required. {_section(location).model_fields[str(location[-1])].description}"
        case "literal_error" if isinstance(found, str):
            choices = context["expected"].replace(" or ", ", ").replace("'", "").split(", ")
            return f'"{found}" is not known; {suggest(found, choices)}'
        case "string_pattern_mismatch":
            return _PATTERN_ADVICE.get(context["pattern"], "has a NUL character; remove it")
        case "too_short" | "string_too_short":
            return "is empty; give it a value"
        case "value_error":
            return str(context["error"])
        case "model_type" if location[-1] == "budget":
            return "should be a block that names its hours, such as {core_hours: 10}"
        case "model_type" | "dict_type":
            return "should be a block of `key: value` lines"
    if location[2:3] in (("parameters",), ("env",)) and len(location) > 3:
        lists = ", or a list of them" if location[2] == "parameters" else ""
        return f"should be a finite number, a text, true or false{lists}; quote text with braces"
    message = detail["msg"].replace("Input should", "should").partition(", unable to")[0]
    if isinstance(found, dict):
        return f"{message}; quote text that starts with {{"
    return f"{message}, not {'a list' if isinstance(found, list) else repr(found)[:80]}"


def _section(location: tuple[int | str, ...]) -> type[BaseModel]:
    if len(location) == 1:
        return models.Config
    if location[0] == "studies" and len(location) == 3:
        return models.Study
    if location[2:3] == ("values",):
        return models.ValueSettings
    return _SECTIONS[str(location[-3 if isinstance(location[-2], int) else -2])]


def _unknown_key(location: tuple[int | str, ...]) -> str:
    key, section = str(location[-1]), _section(location)
    if section is models.Study and key in models.Resources.model_fields:
        return "belongs under resources"
    if section is not models.Config and key in SHAPE_NAMES:
        return "belongs under the study's parameters"
    return f"unknown key; {suggest(key, section.model_fields)}"
