"""Reading a study file, and saying in one message what is wrong with it."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from headstart.errors import InputError, shortened, unknown
from headstart.study.schema import Study

LARGEST_FILE = 500_000
DEEPEST, MOST_VALUES, LONGEST_VALUE = 20, 20_000, 4096
MOST_MISTAKES, LONGEST_CAUSE = 10, 600
_KEPT_TAGS = ("tag:yaml.org,2002:null", "tag:yaml.org,2002:merge")


class _Size(NamedTuple):
    """This is what a node would hold if its aliases were written out."""

    levels: int
    values: int
    characters: int


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for the typed model: YAML would read the classes `007` and `no`
    as 7 and false. Refuses a repeated key, of which YAML would keep only the last."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag in _KEPT_TAGS]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    yaml_constructors = yaml.SafeLoader.yaml_constructors | {
        f"tag:yaml.org,2002:{tag}": yaml.SafeLoader.construct_yaml_str  # as in `!!int five`
        for tag in ("bool", "int", "float", "timestamp", "binary")
    }

    def __init__(self, stream: bytes) -> None:
        super().__init__(stream)
        self._sizes: dict[yaml.Node, _Size] = {}
        self._level = self._values = self._characters = 0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        """Measures as it reads, since a few lines of aliases can stand for a billion values."""
        event = self.peek_event()
        values, characters = self._values, self._characters
        self._count(event)
        self._level += 1
        node = super().compose_node(parent, index)
        self._level -= 1
        assert node is not None
        if node not in self._sizes:
            levels = 1 + max((self._sizes[child].levels for child in _children(node)), default=0)
            self._sizes[node] = _Size(levels, self._values - values, self._characters - characters)
            _require_distinct_keys(node)
        return node

    def _size_at(self, event: yaml.Event) -> _Size:
        if isinstance(event, yaml.AliasEvent) and event.anchor in self.anchors:
            if (node := self.anchors[event.anchor]) not in self._sizes:
                raise _refusal(f"*{event.anchor} is inside the value that it stands for", event)
            return self._sizes[node]
        length = len(event.value) if isinstance(event, yaml.ScalarEvent) else 0
        if length > LONGEST_VALUE:
            raise _refusal(f"a value has over {LONGEST_VALUE:,} characters", event)
        return _Size(1, 1, length)

    def _count(self, event: yaml.Event) -> None:
        size = self._size_at(event)
        self._values += size.values
        self._characters += size.characters
        if self._level + size.levels > DEEPEST:
            raise _refusal(f"nested over {DEEPEST} levels deep", event)
        if self._values > MOST_VALUES:
            raise _refusal(f"over {MOST_VALUES:,} values, with any aliases written out", event)
        if self._characters > LARGEST_FILE:
            raise _refusal(f"over {LARGEST_FILE:,} characters, with aliases written out", event)


def _refusal(cause: str, place: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=cause, problem_mark=place.start_mark)


def _children(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [child for pair in node.value for child in pair]
    return node.value if isinstance(node, yaml.SequenceNode) else []


def _require_distinct_keys(node: yaml.Node) -> None:
    seen = set()
    for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
        if isinstance(key, yaml.ScalarNode):
            if key.value in seen:
                raise _refusal(f"'{key.value}' is repeated", key)
            seen.add(key.value)


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"{path}: over {LARGEST_FILE:,} bytes, so not a study file.")
        content = yaml.load(path.read_bytes(), _TextLoader)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = shortened(", ".join(filter(None, [error.context, error.problem])), LONGEST_CAUSE)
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
    parts = [shortened(part) for part in error["loc"] if isinstance(part, str) and part != "[key]"]
    context, given = error.get("ctx", {}), shortened(repr(error["input"]))
    if error["type"] == "value_error":
        cause = str(context["error"])
    elif error["type"] == "missing":
        cause = "this key is required."
    elif error["type"] == "literal_error":
        cause = str(
            unknown("value", str(error["input"]), re.findall("'(.+?)'", context["expected"]))
        )
    elif error["type"] in ("model_type", "dict_type"):
        cause = f"expected keys with values, such as {{key: value}}, not {given}."
    else:
        cause = f"{error['msg']}, not {given}."
    cause = shortened(cause, LONGEST_CAUSE)
    return f"{'.'.join(parts)}: {cause}" if parts else cause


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
        lines = [_describe(mistake) for mistake in error.errors()[:MOST_MISTAKES]]
        if (more := error.error_count() - MOST_MISTAKES) > 0:
            lines.append(f"and {more:,} more.")
        raise InputError("\n".join(f"{where}: {line}" for line in lines)) from None
