"""What each method declares about itself, read from its file without importing it, or torch."""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib.util import decode_source
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, NonNegativeFloat, ValidationError

from headstart.errors import InputError, unknown
from headstart.study.fields import Settings

METHODS_FOLDER = Path(__file__).parents[1] / "methods"
METHODS_PACKAGE = "headstart.methods"
LARGEST_FILE = 1_000_000
# A fit is known by its one alpha.
_NOT_FOR_TRAINING = ("title", "maths_title", "guards_against", "alphas")


def _with_closed_maths(title: str) -> str:
    if title.count("$") % 2 or "$$" in title or not title.isprintable():
        raise InputError('write it as a raw string with its maths between $ signs: r"A-$\\beta$"')
    return title


class Declaration(Settings):
    """The fields of `methods.base.Method` that planning needs."""

    module: str = ""
    code: str | None = None  # of a user's method, which is known by its file's path
    class_name: str
    name: str
    title: str
    maths_title: Annotated[str, AfterValidator(_with_closed_maths)] | None = None
    version: int = 0
    guards_against: tuple[str, ...] = ()
    alphas: tuple[NonNegativeFloat, ...] = ()
    options: dict[str, bool | int | float | str | list[bool | int | float | str]] = Field(
        default={}
    )
    disentangler: dict[str, float] | None = None
    trains: bool = True


_DECLARED = Declaration.model_fields.keys() - {"module", "code", "class_name"}


def _assignments(node: ast.ClassDef) -> Iterator[tuple[str, ast.expr, ast.stmt]]:
    for line in node.body:
        if isinstance(line, ast.Assign | ast.AnnAssign) and line.value:
            target = line.targets[0] if isinstance(line, ast.Assign) else line.target
            if isinstance(target, ast.Name):
                yield target.id, line.value, line


def _literals(node: ast.ClassDef) -> dict[str, Any]:
    found = {}
    for name, value, line in _assignments(node):
        try:
            if name in _DECLARED:
                found[name] = ast.literal_eval(value)
        except (ValueError, TypeError):
            raise InputError(
                f"line {line.lineno}: write {name} out, since it is read without being run."
            ) from None
    return found


@dataclass
class _Outline:
    """A file's classes, as stand-ins that have only their bases and their declared attributes.

    Python itself then orders the bases. One that is neither in the file nor built in is left out.
    """

    names: dict[str, type | str] = field(default_factory=dict)  # a str is a dotted import path
    methods: list[type] = field(default_factory=list)

    def meaning(self, node: ast.expr) -> type | str:
        match node:
            case ast.Name(name):
                return self.names.get(name, "")
            case ast.Attribute(owner, name) if isinstance(path := self.meaning(owner), str):
                return f"{path}.{name}"
            case ast.Subscript(generic):
                return self.meaning(generic)
        return ""

    def read(self, node: ast.AST) -> None:
        match node:
            case ast.Import(aliases):
                for alias in aliases:
                    path = alias.name if alias.asname else alias.name.partition(".")[0]
                    self.names[alias.asname or path] = path
            case ast.ImportFrom(str(module), [ast.alias("*")], 0):
                self.names |= _built_in(module).names
            case ast.ImportFrom(str(module), aliases, 0):
                self.names |= {a.asname or a.name: f"{module}.{a.name}" for a in aliases}
            case ast.Assign([ast.Name(name)], value):
                self.names[name] = self.meaning(value)
            case ast.Try(body):
                for line in body:
                    if not isinstance(line, ast.ClassDef):
                        self.read(line)
            case ast.ClassDef():
                self._read_class(node)

    def _read_class(self, node: ast.ClassDef) -> None:
        literals = _literals(node)
        bases = tuple(filter(None, (_stand_in(self.meaning(base)) for base in node.bases)))
        try:
            self.names[node.name] = stand_in = type(node.name, bases, literals)
        except TypeError:
            raise InputError(
                f"line {node.lineno}: list each base of {node.name} once, and before its own bases."
            ) from None
        if "title" in literals:
            self.methods.append(stand_in)


def _outline(code: str) -> _Outline:
    outline = _Outline()
    for node in ast.parse(code).body:
        outline.read(node)
    return outline


@cache
def _built_in(module: str) -> _Outline:
    package, _, name = module.rpartition(".")
    if package == METHODS_PACKAGE and (path := METHODS_FOLDER / f"{name}.py").exists():
        return _outline(path.read_text(encoding="utf-8"))
    return _Outline()


def _stand_in(meaning: type | str) -> type | None:
    if isinstance(meaning, type):
        return meaning
    module, _, name = meaning.rpartition(".")
    found = _built_in(module).names.get(name)
    return _stand_in(found) if found else None


def _attributes(method: type) -> dict[str, Any]:
    found = {name: getattr(method, name) for name in _DECLARED if hasattr(method, name)}
    # A sum, so that a new version of any base reruns the fits of a subclass.
    versions = [vars(base).get("version", 0) for base in method.__mro__]
    if all(isinstance(version, int) for version in versions):
        found["version"] = sum(versions)
    return found | {"class_name": method.__name__}


@cache
def declarations() -> dict[str, Declaration]:
    """The built-in methods."""
    modules = [f"{METHODS_PACKAGE}.{path.stem}" for path in sorted(METHODS_FOLDER.glob("[!.]*.py"))]
    return {
        vars(method)["name"]: Declaration(module=module, **_attributes(method))
        for module in modules
        for method in _built_in(module).methods
    }


@cache
def declared_by(code: str, path: str) -> Declaration:
    try:
        methods = _outline(code).methods
        if len(methods) != 1:
            raise InputError(f"it must hold one Method with a title, not {len(methods)}.")
        return Declaration.model_validate(_attributes(methods[0]) | {"name": path, "code": code})
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}.") from None
    except ValidationError as error:
        [first, *_] = error.errors()
        cause = first.get("ctx", {}).get("error") or first["msg"]
        if first["loc"][0] == "options" and len(first["loc"]) > 1:
            cause = f"{first['loc'][1]} must be a number, text or a list of them"
        raise InputError(f"{path}: {first['loc'][0]}: {cause}.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def declaration(method: str) -> Declaration:
    if method in declarations():
        return declarations()[method]
    if not method.endswith(".py"):
        raise unknown("method", method, declarations())
    try:
        if (path := Path(method).expanduser()).stat().st_size > LARGEST_FILE:
            raise InputError(f"{method}: over {LARGEST_FILE:,} bytes, so not a method.")
        return declared_by(decode_source(path.read_bytes()), method)
    except OSError as error:
        raise InputError(f"{method}: {error.strerror}.") from None
    except (SyntaxError, UnicodeDecodeError):
        raise InputError(f"{method}: not UTF-8 text.") from None


def maths_titles(methods: Iterable[str]) -> dict[str, str]:
    """Returns those that the methods ask for, by their plain titles."""
    return {d.title: d.maths_title for d in map(declaration, methods) if d.maths_title}


def _mentions(tree: ast.Module, name: str) -> int:
    """Counts a string too, which may be for getattr."""
    slots = ("id", "attr", "value")
    return sum(getattr(node, slot, None) == name for node in ast.walk(tree) for slot in slots)


def _unread_declarations(tree: ast.Module) -> Iterator[ast.stmt]:
    classes = [node for node in tree.body if isinstance(node, ast.ClassDef)]
    bases = {base.id for node in classes for base in node.bases if isinstance(base, ast.Name)}
    assignments = [
        (name, line)
        for node in classes
        if node.name in bases or any(name == "title" for name, _, _ in _assignments(node))
        for name, _, line in _assignments(node)
        if not isinstance(line, ast.Assign) or len(line.targets) == 1
    ]
    for attribute in _NOT_FOR_TRAINING:
        lines = [line for name, line in assignments if name == attribute]
        if _mentions(tree, attribute) == len(lines):
            yield from lines


def _strings(node: ast.AST, skipped: set[ast.stmt]) -> Iterator[ast.expr]:
    """The outermost only, since Python's versions disagree on positions within an f-string."""
    is_plain = isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)
    is_formatted = type(node).__name__ in ("JoinedStr", "TemplateStr")  # the latter is from 3.14
    if isinstance(node, ast.expr) and (is_plain or is_formatted):
        yield node
    elif node not in skipped:
        for child in ast.iter_child_nodes(node):
            yield from _strings(child, skipped)


@cache
def training_code(code: str) -> str:
    """Gives a method's code without what cannot change a fit. It is for fingerprints, not to run.

    That is comments, blank lines, and titles, guards_against or alphas that the code never reads.
    """
    source = re.sub(rb"\r\n?", b"\n", code.encode())  # the parser counts columns in bytes
    tree = ast.parse(source.decode())
    line_starts = [0, *(found.end() for found in re.finditer(b"\n", source))]

    def span(node: Any) -> tuple[int, int]:
        start = line_starts[node.lineno - 1] + node.col_offset
        return start, line_starts[node.end_lineno - 1] + node.end_col_offset

    # While strings are set aside behind a null, which no code holds, every # starts a comment.
    dropped = set(_unread_declarations(tree))
    pieces, strings, position = [], [], 0
    for node in sorted([*dropped, *_strings(tree, dropped)], key=span):
        start, end = span(node)
        pieces.append(source[position:start])
        if node not in dropped:
            pieces.append(b"\0")
            strings.append(source[start:end])
        position = end
    lines = b"".join([*pieces, source[position:]]).split(b"\n")
    bare = b"\n".join(filter(None, (line.partition(b"#")[0].rstrip() for line in lines)))
    return re.sub(b"\0", lambda _: strings.pop(0), bare).decode()
