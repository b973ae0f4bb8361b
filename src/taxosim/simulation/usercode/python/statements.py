"""The statements at the top of a module, without comments, docstrings or layout.

One is *plain* if it only gives a name to something: a function, a literal constant, or what it
imports. Any other runs code when the module is imported.
"""

import ast
import re
import symtable
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import resolve_name

_LITERAL = (
    *(ast.Constant, ast.Tuple, ast.List, ast.Set, ast.Dict, ast.UnaryOp, ast.BinOp),
    *(ast.operator, ast.unaryop, ast.expr_context),
)
_EVALUATING = ("eval", "evaluate", "query")
_DECLARING = {"taxosim.block", "taxosim.Output", "range", "list", "tuple", "dict", "float"}


@dataclass(frozen=True)
class Statement:
    text: str
    plain: bool
    binds: frozenset[str]
    chains: frozenset[str] = frozenset()
    """The module's names that it uses, each with the attributes that follow it."""
    imports: tuple[tuple[str, str], ...] = ()
    """Each name that it imports, at once or later, with the full name of what it stands for."""
    at_once: frozenset[str] = frozenset()
    """The modules that it imports when it is run."""


def module_of(path: str) -> str:
    """The name under which a file is imported."""
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def parsed(text: str, path: str = "") -> list[ast.stmt]:
    """What importing the text runs, without docstrings."""
    tree = ast.parse(text, path)
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [each for each in body if not _is_idle(each)] or [ast.Pass()]
    script = ("__name__ == '__main__'", "'__main__' == __name__")
    return [
        each
        for top in tree.body
        for each in (
            top.orelse if isinstance(top, ast.If) and ast.unparse(top.test) in script else [top]
        )
        if not _is_idle(each)
    ]


def _is_idle(node: ast.AST) -> bool:
    constant = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return constant or isinstance(node, ast.Pass)


@lru_cache(maxsize=256)
def imported_names(text: str, path: str) -> list[str]:
    """The full names of all that a file may import."""
    return [name for top in parsed(text, path) for name in _modules(ast.walk(top), path)]


def _modules(nodes: Iterator[ast.AST], path: str) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        else:
            yield from (full for _, full in _imports(node, path))


def _imports(node: ast.AST, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(node, ast.Import):
        for alias in node.names:
            top = alias.name.partition(".")[0]
            yield (alias.asname, alias.name) if alias.asname else (top, top)
    elif isinstance(node, ast.ImportFrom) and node.level <= path.count("/"):
        package = ".".join(path.split("/")[:-1])
        base = resolve_name("." * node.level + (node.module or ""), package)
        yield from ((alias.asname or alias.name, f"{base}.{alias.name}") for alias in node.names)


@lru_cache(maxsize=256)
def statements(text: str, path: str) -> list[Statement]:
    """In order, with one for each name of an import."""
    found: list[Statement] = []
    aliases: dict[str, str] = {}
    for node in parsed(text, path):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            found.append(_statement(node, path, aliases))
            continue
        for (name, full), module in zip(
            _imports(node, path), _modules(iter([node]), path), strict=True
        ):
            aliases[name], plain = full, name != "*" and not full.startswith("__future__")
            uses = frozenset([name]), frozenset[str](), ((name, full),), frozenset([module])
            found.append(Statement(f"import {full} as {name}", plain, *uses))
    return found


def _statement(node: ast.stmt, path: str, aliases: Mapping[str, str]) -> Statement:
    text = ast.unparse(node)
    top = symtable.symtable(text, path, "exec")
    imports = tuple(pair for part in ast.walk(node) for pair in _imports(part, path))
    names = {s.get_name() for s in _symbols(top) if s.is_global()} | dict(imports).keys()
    chains = {chain for chain in _chains(node) if chain.partition(".")[0] in names}
    for part in ast.walk(node):
        if isinstance(part, ast.Constant) and isinstance(part.value, str):
            chains.update(formula_words(part.value))
        elif isinstance(part, ast.Call) and getattr(part.func, "attr", "") in _EVALUATING:
            chains.update(re.findall(r"\w+", ast.unparse(part)))
    binds = frozenset(s.get_name() for s in top.get_symbols() if s.is_assigned() or s.is_imported())
    at_once = list(_at_once(node))
    plain = _is_plain(node, at_once, aliases) and not any(n.startswith("__") for n in binds)
    used = frozenset(_modules(iter(at_once), path))
    return Statement(text, plain, binds, frozenset(chains), imports, used)


def formula_words(text: str) -> list[str]:
    """Model formulas (``y ~ f(x)``) and pandas' queries (``x > @LIMIT``) look names up."""
    return re.findall(r"\w+", text) if re.search(r"[~@*+]|\w\(", text) else []


def _is_plain(node: ast.stmt, at_once: list[ast.AST], aliases: Mapping[str, str]) -> bool:
    if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
        target, *others = node.targets if isinstance(node, ast.Assign) else [node.target]
        literal = all(isinstance(part, _LITERAL) for part in ast.walk(node.value))
        return literal and isinstance(target, ast.Name) and not others
    if not isinstance(node, ast.FunctionDef):
        return False
    called = [part.func for part in at_once if isinstance(part, ast.Call)]
    called += [each for each in node.decorator_list if not isinstance(each, ast.Call)]
    chains = (ast.unparse(each).partition(".") for each in called)
    return all(aliases.get(first, first) + dot + rest in _DECLARING for first, dot, rest in chains)


def _symbols(table: symtable.SymbolTable) -> Iterator[symtable.Symbol]:
    yield from table.get_symbols()
    for child in table.get_children():
        yield from _symbols(child)


def _chains(node: ast.AST) -> Iterator[str]:
    root, attributes = node, list[str]()
    while isinstance(root, ast.Attribute):
        attributes.insert(0, root.attr)
        root = root.value
    if isinstance(root, ast.Name):
        yield ".".join([root.id, *attributes])
    else:
        for child in ast.iter_child_nodes(root):
            yield from _chains(child)


def _at_once(node: ast.AST) -> Iterator[ast.AST]:
    """All of a statement but the bodies of its functions."""
    yield node
    later = getattr(node, "body", ()) if isinstance(node, ast.FunctionDef) else ()
    for child in ast.iter_child_nodes(node):
        if child not in later:
            yield from _at_once(child)
