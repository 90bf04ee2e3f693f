"""Our parser and metrics as one module that needs only the standard library.

An exported task must score as we do on a machine without epiqal, so it gets a copy of the very code.
"""

import ast
import inspect
import sys
from types import ModuleType

from epiqal import metrics, parsing
from epiqal.export.folder import template


def scorer_source() -> str:
    statements = _needed(parsing, {"parse_answer", "BadReply"}) + _needed(metrics, {"set_f1", "exact_match"})
    imports = sorted({text for text in statements if text.startswith(("import ", "from "))})
    definitions = [text for text in statements if text not in imports]
    return (
        template("scorer.py.txt")
        .replace("# IMPORTS", "\n".join(imports))
        .replace("# DEFINITIONS", "\n\n\n".join(definitions))
    )


def _needed(module: ModuleType, names: set[str]) -> list[str]:
    """The module's top-level statements that `names` depend on, less imports from outside the standard library."""
    source = inspect.getsource(module)
    statements = ast.parse(source).body
    while True:
        kept = [statement for statement in statements if _bound_by(statement) & names]
        used = {node.id for statement in kept for node in ast.walk(statement) if isinstance(node, ast.Name)}
        if used <= names:
            return [ast.get_source_segment(source, statement) or "" for statement in kept]
        names = names | used


def _bound_by(statement: ast.stmt) -> set[str]:
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return {name}
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return {name}
        case ast.Import(names=aliases):
            return {alias.name for alias in aliases} & sys.stdlib_module_names
        case ast.ImportFrom(module=str(module), names=aliases) if module.partition(".")[0] in sys.stdlib_module_names:
            return {alias.name for alias in aliases}
    return set()
