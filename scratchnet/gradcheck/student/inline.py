"""Recognising a backward pass that is written inline, so that it is never skipped silently."""

import ast
import re
from collections.abc import Iterator

GRADIENT = r"^d[A-Z_]|^d[wbzahxy]\d*(?:_|$)|grad|delta|deriv|nabla"
TRANSPOSED = r"outer\(|^(?=.*(?:\.T\b|transpose\())(?=.*(?:@|dot\(|matmul\())"
RATE = r"^(?:lr|eta|alpha|mu)$|rate|step_?size"


def inline_backward_passes(tree: ast.Module) -> Iterator[tuple[ast.AST, list[ast.stmt]]]:
    """Each function, top-level loop or run of top-level lines that works out gradients inline.

    It comes with the statements that do so. A function counts only if it also updates with them.
    """
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    loops = [node for node in _statements(tree, False) if isinstance(node, ast.For | ast.While)]
    for scope in [*functions, *loops, tree]:
        own = list(_statements(scope, scope is not tree))
        gradients = [node for node in own if _is_gradient(node)]
        updates = [node for node in own if is_update(node)]
        products = [node for node in updates if re.search(TRANSPOSED, ast.unparse(node))]
        if products or (gradients and updates) or (scope not in functions and len(gradients) > 1):
            yield scope, sorted(gradients + products, key=lambda node: node.lineno)


def transposed_product(tree: ast.Module) -> ast.stmt | None:
    """The mark of nearly every backward pass, for a file in which nothing else was found."""
    simple = ast.Assign | ast.AugAssign | ast.Return
    found = (n for n in ast.walk(tree) if isinstance(n, simple))
    return next((n for n in found if re.search(TRANSPOSED, ast.unparse(n))), None)


def has_transposed_product(text: str) -> bool:
    """The same for a text that need not be valid Python."""
    return bool(re.search(TRANSPOSED, text, re.MULTILINE))


def _statements(scope: ast.AST, into_loops: bool) -> Iterator[ast.stmt]:
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.stmt) and not isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node
            if into_loops or not isinstance(node, ast.For | ast.While):
                yield from _statements(node, into_loops)


def _is_gradient(node: ast.AST) -> bool:
    """dW = x.T @ dz, but not dW = grads["dW"], dy = randn(3) or a running mean of gradients."""
    if not isinstance(node, ast.Assign):
        return False
    target, value = ast.unparse(node.targets[0]).rpartition(".")[2], ast.unparse(node.value)
    product = re.search(r"[^*]\* |@|dot\(|outer\(|matmul\(|multiply\(", value)
    plumbing = re.search(
        r"rand|zeros|ones|beta|momentum|decay|lambda |sqrt|eps|_num", value + target
    )
    return bool(re.search(GRADIENT, target) and product and not plumbing and not _has_rate(node))


def is_update(node: ast.AST) -> bool:
    """w -= rate * ..., or w = w - rate * ..., or w += x.T @ ... in a name that is no gradient."""
    if isinstance(node, ast.AugAssign):
        target = ast.unparse(node.target).rpartition(".")[2]
        weight = re.match(r"(?i)w\d*$|w_|weight|syn|theta", target)
        return isinstance(node.op, ast.Add | ast.Sub) and bool(_has_rate(node) or weight)
    if isinstance(node, ast.Assign) and isinstance(node.value, ast.BinOp):
        return ast.unparse(node.value.left) == ast.unparse(node.targets[0]) and _has_rate(node)
    return False


def _has_rate(node: ast.AST) -> bool:
    names = (getattr(part, "id", getattr(part, "attr", "")) for part in ast.walk(node))
    return any(re.search(RATE, name, re.IGNORECASE) for name in names)
