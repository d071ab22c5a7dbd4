"""From YAML files to a checked Config."""

import io
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError, SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import CollectionNode, MappingNode, Node

from scalestudy.config import models
from scalestudy.config.checks import check_study
from scalestudy.config.messages import describe_all
from scalestudy.config.revisions import with_names_as_written
from scalestudy.model.errors import InputError, closest
from scalestudy.model.layout import DEFAULT_CONFIG

_MAX_BYTES = 1 << 20


class _Constructor(SafeConstructor):
    """YAML 1.2, so `no` and `1:30:00` are text. So are dates here, and `1e6` is a whole number."""

    def construct_number(self, node: Any) -> float:
        number: float = self.construct_yaml_float(node)
        is_count = "e" in node.value.lower() and number.is_integer() and abs(number) < 2**53
        return int(number) if is_count else number


_Constructor.add_constructor("tag:yaml.org,2002:float", _Constructor.construct_number)
_Constructor.add_constructor("tag:yaml.org,2002:timestamp", _Constructor.construct_yaml_str)


class _TextConstructor(_Constructor):
    """Numbers stay as they were written."""


for _kind in ("int", "float", "bool"):
    _TextConstructor.add_constructor(f"tag:yaml.org,2002:{_kind}", _Constructor.construct_yaml_str)


def load_config(
    files: Sequence[Path] = (),
    overrides: Mapping[str, Any] | None = None,
    default: Path = DEFAULT_CONFIG,
) -> models.Config:
    """`files` replace the default config's studies, and borrow its cluster if they have none."""
    content: dict[str, Any] = {}
    for path in files or [default]:
        content = _merged(content, _read(path))
    if files and "cluster" not in content and default.exists():
        content["cluster"] = _read(default).get("cluster")
    content = _without_empty_keys(_merged(content, overrides or {}))
    content = _with_revisions_as_written(content, files or [default], overrides or {})
    try:
        config = models.Config.model_validate(content)
    except ValidationError as error:
        raise InputError(describe_all(error, content)) from None
    for name, study in config.studies.items():
        check_study(f"studies.{name}", study)
    return config


def _with_revisions_as_written(
    content: dict[str, Any], files: Sequence[Path], overrides: Mapping[str, Any]
) -> dict[str, Any]:
    studies = content["studies"] if isinstance(content.get("studies"), dict) else {}
    if not any(isinstance(study, dict) and "repository" in study for study in studies.values()):
        return content
    texts: dict[str, Any] = {}
    for path in files:
        texts = _merged(texts, _read(path, _TextConstructor))
    written = _merged(texts, overrides)["studies"].values()
    return content | {
        "studies": {
            name: with_names_as_written(study, text)
            if isinstance(study, dict) and "repository" in study
            else study
            for (name, study), text in zip(studies.items(), written, strict=False)
        }
    }


def is_meant_for_us(key: str) -> bool:
    """Of --config. A misspelt key of ours, or a study's, is refused and not passed over."""
    is_near = closest(key, models.Config.model_fields, cutoff=0.75)
    return bool(is_near) or key in models.Study.model_fields


def as_yaml(config: models.Config) -> str:
    """All that its files said, as one; without what asks this invocation to measure."""
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.dump(config.model_dump(exclude_unset=True, exclude={"system"}), text)
    return text.getvalue()


def _read(path: Path, constructor: type[_Constructor] = _Constructor) -> dict[str, Any]:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = constructor
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(
                f"{path} is larger than {_MAX_BYTES >> 20} MiB, the limit for a config"
            )
        root = yaml.compose(path.read_bytes())
        if _size(root, {}) > _MAX_BYTES:
            raise InputError(
                f"{path} is larger than {_MAX_BYTES >> 20} MiB with its aliases written out, "
                "the limit for a config"
            )
        content = root and yaml.constructor.construct_document(root)
    except FileNotFoundError:
        raise InputError(
            f"{path} does not exist; work in a study folder (`scalestudy init DIR` makes one)"
        ) from None
    except MarkedYAMLError as error:
        problem = str(error.problem)
        if isinstance(error, DuplicateKeyError):
            problem = problem.partition(" with value")[0] + "; keep one"
        elif "\\t" in problem:
            problem = "a tab; indent with spaces"
        elif "escape" in problem:
            problem += "; put text with backslashes in single quotes"
        else:
            problem += '; check the indentation, and quote text that has ": " or starts with {'
        raise InputError(f"{path}, line {error.problem_mark.line + 1}: {problem}") from None
    except (YAMLError, OSError, RecursionError) as error:
        raise InputError(f"{path} cannot be read as UTF-8 YAML: {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} has no studies; it needs a `studies:` block")
    return content


def _size(node: Node | None, known: dict[int, int]) -> int:
    if not isinstance(node, CollectionNode):
        return len(node.value) + 1 if node else 0
    if id(node) not in known:
        known[id(node)] = _MAX_BYTES  # so that one which holds itself is too large
        children = chain(*node.value) if isinstance(node, MappingNode) else node.value
        known[id(node)] = 1 + sum(_size(child, known) for child in children)
    return known[id(node)]


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both_blocks = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merged(base[key], value) if both_blocks else value
    return merged


def _without_empty_keys(content: dict[str, Any]) -> dict[str, Any]:
    """A block whose lines are all commented out is as good as absent."""

    def filled(block: Any) -> Any:
        if not isinstance(block, dict):
            return block
        return {key: value for key, value in block.items() if value is not None}

    result: dict[str, Any] = filled(content)
    if isinstance(studies := result.get("studies"), dict):
        result["studies"] = {name: filled(study) for name, study in studies.items()}
    return result
