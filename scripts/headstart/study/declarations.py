"""What each method declares about itself, read from its file without importing it, or torch."""

import ast
from functools import cache
from pathlib import Path

from pydantic import Field

from headstart.errors import unknown
from headstart.study.fields import Settings

METHODS_FOLDER = Path(__file__).parents[1] / "methods"


class Declaration(Settings):
    """The fields of `methods.base.Method` that planning needs."""

    module: str
    class_name: str
    name: str
    title: str
    version: int
    guards_against: tuple[str, ...] = ()
    alphas: tuple[float, ...] = ()
    options: dict[str, int | float] = Field(default={})
    disentangler: dict[str, float] | None = None


def _declared_in(path: Path) -> list[Declaration]:
    found = []
    for node in ast.parse(path.read_bytes()).body:
        if not isinstance(node, ast.ClassDef):
            continue
        literals = {
            name: ast.literal_eval(line.value)
            for line in node.body
            if isinstance(line, ast.Assign)
            and (name := ast.unparse(line.targets[0])) in Declaration.model_fields
        }
        if "name" in literals:
            module = f"headstart.methods.{path.stem}"
            found.append(Declaration(module=module, class_name=node.name, **literals))
    return found


@cache
def declarations() -> dict[str, Declaration]:
    paths = sorted(METHODS_FOLDER.glob("[!.]*.py"))
    return {declared.name: declared for path in paths for declared in _declared_in(path)}


def declaration(method: str) -> Declaration:
    if method not in declarations():
        raise unknown("method", method, declarations())
    return declarations()[method]
