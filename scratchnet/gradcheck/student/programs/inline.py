"""Recognising a backward pass that is written inline, so that it is never skipped silently."""

import ast
import re
from collections.abc import Iterator

GRADIENT = r"^d[A-Z_]|^d[wbzahxy]\d*(?:_|$)|grad|delta|deriv|nabla"
RATE = r"^(?:lr|eta|alpha|mu)$|rate|step_?size"


def has_inline_backward(tree: ast.Module) -> bool:
    """Whether the file works out gradients outside any function."""
    top = [node for node in tree.body if not isinstance(node, ast.FunctionDef | ast.ClassDef)]
    return any(_is_gradient(node) for statement in top for node in ast.walk(statement))


def inline_backward_passes(tree: ast.Module) -> Iterator[tuple[ast.AST, ast.stmt]]:
    """Each function, or the module, that both works out gradients and updates with them.

    It comes with the first statement that works one out.
    """
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    for scope in [tree, *functions]:
        own = list(_statements(scope))
        gradients = [node for node in own if _is_gradient(node)]
        updates = [node for node in own if _is_update(node)]
        products = [node for node in updates if re.search(r"\.T\b|outer", ast.unparse(node))]
        if products or (gradients and updates) or (scope is tree and len(gradients) > 1):
            yield scope, min(gradients + products, key=lambda node: node.lineno)


def _statements(scope: ast.AST) -> Iterator[ast.stmt]:
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.stmt) and not isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node
            yield from _statements(node)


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


def _is_update(node: ast.AST) -> bool:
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
