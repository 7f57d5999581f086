"""Reading a study file, and saying in one message what is wrong with it."""

import re
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from headstart.errors import InputError, unknown
from headstart.study.schema import Study

LARGEST_FILE = 1_000_000
_KEPT_TAGS = ("tag:yaml.org,2002:null", "tag:yaml.org,2002:merge")


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for the typed model: YAML would read the classes `007` and `no`
    as 7 and false. Refuses a repeated key, of which YAML would keep only the last."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag in _KEPT_TAGS]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        keys = [key for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
        seen = set()
        for key in keys:
            if key.value in seen:
                raise yaml.MarkedYAMLError(None, None, f"'{key.value}' is repeated", key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"{path}: over {LARGEST_FILE:,} bytes, so not a study file.")
        content = yaml.load(path.read_bytes(), _TextLoader)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = ", ".join(filter(None, [error.context, error.problem]))
        hint = " Indent with spaces, not tabs." if r"'\t'" in cause else ""
        if "\N{NO-BREAK SPACE}".encode() in path.read_bytes():
            hint += " The file has non-breaking spaces, as pasted text may: retype them."
        raise InputError(f"{path}{line}: {cause}.{hint}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not UTF-8 text ({str(error).splitlines()[0]}).") from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: a study file holds keys such as name and experiments.")
    return content


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in changes.items():
        both_mappings = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        result[key] = _merged(base[key], value) if both_mappings else value
    return result


def _describe(error: ErrorDetails) -> str:
    key = ".".join(str(part) for part in error["loc"] if isinstance(part, str) and part != "[key]")
    context = error.get("ctx", {})
    if error["type"] == "value_error":
        cause = str(context["error"])
    elif error["type"] == "missing":
        cause = "this key is required."
    elif error["type"] == "literal_error":
        cause = str(
            unknown("value", str(error["input"]), re.findall("'(.+?)'", context["expected"]))
        )
    elif error["type"] in ("model_type", "dict_type"):
        cause = f"expected keys with values, such as {{key: value}}, not {error['input']!r}."
    else:
        cause = f"{error['msg']}, not {error['input']!r}."
    return f"{key}: {cause}" if key else cause


def load_study(paths: Sequence[Path], overrides: Mapping[str, Any] | None = None) -> Study:
    """The study in `paths`, each file changing the ones before it, and then `overrides`."""
    content: dict[str, Any] = {}
    for changes in [*map(_read, paths), overrides or {}]:
        content = _merged(content, changes)
    return checked_study(content, ", ".join(map(str, paths)))


def checked_study(content: Mapping[str, Any], where: str) -> Study:
    try:
        return Study.model_validate(content)
    except ValidationError as error:
        raise InputError("\n".join(f"{where}: {_describe(e)}" for e in error.errors())) from None
