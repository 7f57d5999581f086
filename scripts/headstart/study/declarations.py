"""What each method declares about itself, read from its file without importing it, or torch."""

import ast
from functools import cache
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from pydantic import Field, NonNegativeFloat, ValidationError

from headstart.errors import InputError, unknown
from headstart.study.fields import Settings

METHODS_FOLDER = Path(__file__).parents[1] / "methods"
LARGEST_FILE = 1_000_000


class Declaration(Settings):
    """The fields of `methods.base.Method` that planning needs."""

    module: str = ""
    code: str | None = None  # of a user's method, which is known by its file's path
    class_name: str
    name: str
    title: str
    version: int = 0
    guards_against: tuple[str, ...] = ()
    alphas: tuple[NonNegativeFloat, ...] = ()
    options: dict[str, int | float] = Field(default={})
    disentangler: dict[str, float] | None = None
    trains: bool = True


def _literals(node: ast.ClassDef) -> dict[str, Any]:
    found = {}
    for line in node.body:
        if isinstance(line, ast.Assign | ast.AnnAssign) and line.value:
            name = ast.unparse(line.targets[0] if isinstance(line, ast.Assign) else line.target)
            try:
                if name in Declaration.model_fields:
                    found[name] = ast.literal_eval(line.value)
            except ValueError:
                raise InputError(
                    f"line {line.lineno}: write {name} out, since it is read without being run."
                ) from None
    return found


def _classes(code: str) -> list[dict[str, Any]]:
    nodes = [node for node in ast.parse(code).body if isinstance(node, ast.ClassDef)]
    classes = [_literals(node) | {"class_name": node.name} for node in nodes]
    return [literals for literals in classes if "title" in literals]


@cache
def declarations() -> dict[str, Declaration]:
    """The built-in methods."""
    return {
        literals["name"]: Declaration(module=f"headstart.methods.{path.stem}", **literals)
        for path in sorted(METHODS_FOLDER.glob("[!.]*.py"))
        for literals in _classes(path.read_text(encoding="utf-8"))
    }


@cache
def declared_by(code: str, path: str) -> Declaration:
    try:
        classes = _classes(code)
        if len(classes) != 1:
            raise InputError(f"it must hold one Method with a title, not {len(classes)}.")
        return Declaration.model_validate(classes[0] | {"name": path, "code": code})
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}.") from None
    except ValidationError as error:
        [first, *_] = error.errors()
        raise InputError(f"{path}: {first['loc'][0]}: {first['msg']}.") from None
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
