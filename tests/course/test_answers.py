"""Typical wrong answers fail with words that help, and unusual right ones pass."""

import pytest

from scratchnet.course.catalogue import EXERCISES

# The exercise, a piece of its solution, what a student wrote instead, and part of the feedback.
WRONG = [
    ("square", "dy * 2 * x", "2 * x", "ignores_dout"),
    ("product", "dy * b, dy * a", "dy * a, dy * b", "FAIL"),
    ("broadcast_add", "dy.sum(axis=0)", "dy.mean(axis=0)", "mean"),
    ("chain", " + dy * v", "", "missing_term"),
    ("central_difference", "/ (2 * h)", "/ 2 * h", "Python reads"),
    ("central_difference", "f(x - h)) / (2 * h)", "f(x)) / h", "one-sided"),
    ("numerical_gradient", "step[index] = h", "step[index] = h; x += step", "original values"),
    ("numerical_gradient", "    return dx", "    x += h\n    return dx", "changes an array"),
    ("find_the_bug", "dx + du", "du", "missing_term"),
    ("dense_forward", "x @ w + b, (x, w)", "x @ w + b", "return y, cache"),
    ("dense_dx", "dy @ w.T", "dy @ w", "dense_dx.py, line"),
    ("dense", "x.T @ dy", "x.T @ dy / len(x)", "1/5"),
    (
        "sigmoid",
        "np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x)))",
        "np.exp(x) / (1 + np.exp(x))",
        "overflow",
    ),
    ("tanh", "return y, y", "return y, x", "FAIL"),
    ("elu", "(np.minimum(y, 0) + 1)", "(y + 1)", "wrong_branch"),
    ("mean_squared_error", "y.size", "len(y)", "constant_factor"),
    ("binary_cross_entropy", "losses.mean()", "np.minimum(losses, 27.6).mean()", "clipped"),
    ("softmax", "x.max(axis=1, keepdims=True)", "x.max()", "near -1000"),
    ("softmax_cross_entropy", "-log_p[", "-np.log(np.exp(log_p) + 1e-12)[", "round to 0"),
    ("sgd_step", "return w - lr * dw", "w -= lr * dw", "Is there a `return`?"),
    ("momentum_step", "+ dw", "+ (1 - momentum) * dw", "not an average"),
    ("two_layer", "relu_backward(dh, relu)", "dh", "FAIL"),
    ("rprop_step", "np.where(flipped, 0, np.sign(dw))", "np.sign(dw)", "new w"),
    ("rprop_step", "np.clip(size, SMALLEST, LARGEST)", "np.minimum(size, LARGEST)", "limit"),
    ("rprop_step", "np.clip(size, SMALLEST, LARGEST)", "np.maximum(size, SMALLEST)", "limit"),
    ("rprop_backtracking", "size, sign, w\n", "size, sign, moved\n", "new previous"),
    ("accumulate", "len(x[chunk]) / len(x)", "1 / -(-len(x) // chunk_size)", "last is smaller"),
    ("accumulate", "    total_loss, total_dw = ", "    return gradient(x, t)\n    _ = ", "at once"),
    ("conv1d", "] += dy[j] * w", "] = dy[j] * w", "overwrite"),
    ("conv2d_loops", "padding : height - padding", "padding:-padding", "shape"),
    ("im2col", "return cols", "return cols.transpose(0, 1, 4, 5, 2, 3)", "(N, C, KH, KW, OH, OW)"),
    ("col2im", "+=", "=", "Use +="),
    ("conv2d", ".sum(axis=0)", ".mean(axis=0)", "mean"),
    ("avg_pool", "size**2", "size", "constant_factor"),
    ("max_pool", "cols.argmax(axis=2)", "cols.argmin(axis=2)", "FAIL"),
    ("batch_norm_steps", "/ std**2", "/ std", "std^2 below"),
    ("batch_norm", " - x_hat * (dgamma / len(dy))", "", "missing_term"),
    ("running_statistics", ", ddof=1", "", "N - 1"),
    ("pair_table", "p_out[i], p_in[j]", "p_in[j], p_out[i]", "p_out, p_in, s"),
    ("subnet_forward", "return out, None", "return elu_forward(out)", "ELU follows the last"),
    ("cwnl_forward", "omega_cache, beta_cache, a", "beta_cache, omega_cache, a", "cache.omega"),
    ("cwnl_forward", "y, CWNLCache(", "y, (", "CWNLCache"),
    ("subnet", "[dw, db, *dsubnet]", "[*dsubnet, dw, db]", "shape"),
    ("cwnl", "columns - cache.n_signals", "-cache.n_signals", "When E is 0"),
    ("cwnl", "in dpairs, doutputs:", "in [dpairs]:", "beta's table too"),
    ("excess_bce", "/ targets.size", "/ grey.size", "count in its mean"),
    ("adam_step", "step)) + EPS)", "step) + EPS))", "outside the square root"),
    ("with_negation", "] - dboth", "] + dboth", "negated"),
    ("project", "np.maximum(w, 0)", "abs(w)", "nearest"),
    ("fold_weights", "return w_plus - w_minus", "w_plus -= w_minus\n    return w_plus", "changes"),
    ("count_parameters", "2 * sizes[0]", "4 * sizes[0]", "2 times"),
    ("split_first_layer", "@ w_signals + b1", "@ w_signals", "from_signals"),
    ("skip_zeros", "x != 0", "x > 0", "Negative inputs"),
    ("skip_zeros", "x != 0", "x == x", "only 3 are not 0"),
    ("backend_neutral", "xp.zeros", "np.zeros", "array_module"),
    ("backend_neutral", "xp.arange", "np.arange", "array_module"),
    ("backend_neutral", "xp.arange(logits.shape[1])", "[0, 1, 2, 3]", "got a list"),
    (
        "backend_neutral",
        "xp.arange(logits.shape[1])",
        "xp.array(range(labels.max() + 2))",
        "integer",
    ),
    ("backend_neutral", "logits.shape[1]", "int(labels.max(initial=3)) + 1", "initial"),
    (
        "backend_neutral",
        "labels[:, None]",
        "xp.abs(labels, out=labels, where=True)[:, None]",
        "where",
    ),
    ("backend_neutral", ", dtype=x.dtype", "", "'float32', got 'float64'"),
    ("signal_gradient", " + through_beta", "", "also enter beta"),
    ("controller_backward", "dx_cwnl + dx_controller", "dx_cwnl", "FAIL"),
]

RIGHT = {
    "numerical_gradient": """
def numerical_gradient(f, x, h):
    g = np.empty(x.size)
    for k in range(x.size):
        x.flat[k] += h
        up = f(x)
        x.flat[k] -= 2 * h
        g[k] = (up - f(x)) / 2 / h
        x.flat[k] += h
    return g.reshape(x.shape)
""",
    "dense": """
def dense_forward(inputs, W, bias):
    print("debugging")
    return np.einsum("nd,dm->nm", inputs, W) + bias, {"x": inputs, "W": W}
def dense_backward(dout, c):
    return [dout.dot(c["W"].T), sum(map(np.outer, c["x"], dout)), sum(dout)]
""",
    "sigmoid": """
def sigmoid_forward(x):
    y = 1 / (1 + np.exp(-x))
    return y, lambda dy: dy * (y - y * y)
def sigmoid_backward(dy, cache):
    return cache(dy)
""",
    "elu": """
def elu_forward(x):
    return np.where(x > 0, x, np.exp(x) - 1), x
def elu_backward(dy, x):
    return np.where(x > 0, dy, dy * np.exp(x))
""",
    "binary_cross_entropy": """
def binary_cross_entropy(z, t):
    loss = t * np.logaddexp(0, -z) + (1 - t) * np.logaddexp(0, z)
    return float(loss.mean()), (1 / (1 + np.exp(-z)) - t) / z.size
""",
    "momentum_step": """
def momentum_step(w, dw, v, lr, momentum):
    v *= momentum
    v += dw
    w -= lr * v
    return w, v
""",
    "rprop_step": """
def rprop_step(w, dw, size, sign):
    w, size, new = w.copy(), size.copy(), np.sign(dw).astype(int)
    for k in np.ndindex(w.shape):
        if dw[k] * sign[k] > 0:
            size[k] = min(size[k] * GROW, LARGEST)
        elif dw[k] * sign[k] < 0:
            size[k], new[k] = max(size[k] * SHRINK, SMALLEST), 0
        w[k] -= new[k] * size[k]
    return w, size, new
""",
    "accumulate": """
def accumulate(gradient, x, t, chunk_size):
    losses, dws = zip(*(gradient(x[[n]], t[[n]]) for n in range(len(x))))
    return np.mean(losses), np.mean(dws, axis=0)
""",
    "conv1d": """
def conv1d_forward(x, w):
    return np.correlate(x, w), [x, w]
def conv1d_backward(dy, cache):
    return np.convolve(dy, cache[1]), np.correlate(cache[0], dy)
""",
    "im2col": """
def im2col(x, kernel, s, p):
    x = np.pad(x, ((0, 0), (0, 0), (p, p), (p, p)))
    view = np.lib.stride_tricks.sliding_window_view(x, kernel, (2, 3))
    return view[:, :, ::s, ::s].transpose(0, 1, 4, 5, 2, 3)
""",
    "max_pool": """
def max_pool_forward(x, size, s):
    y = np.zeros((*x.shape[:2], (x.shape[2] - size) // s + 1, (x.shape[3] - size) // s + 1))
    winners = {}
    for n, c, i, j in np.ndindex(y.shape):
        u, v = divmod(x[n, c, i * s : i * s + size, j * s : j * s + size].argmax(), size)
        winners[n, c, i, j] = n, c, i * s + u, j * s + v
        y[n, c, i, j] = x[winners[n, c, i, j]]
    return y, (x, winners)
def max_pool_backward(dy, cache):
    dx = np.zeros_like(cache[0])
    for place, winner in cache[1].items():
        dx[winner] += dy[place]
    return dx
""",
    "pair_table": """
def pair_table(p_out, p_in, s):
    return np.array([[*a, *b, *c] for c in s for a in p_out for b in p_in])
""",
    "excess_bce": """
def excess_bce(logits, targets):
    t = np.clip(targets, 1e-12, 1 - 1e-12)
    floor = -np.mean(t * np.log(t) + (1 - t) * np.log(1 - t))
    return binary_cross_entropy(logits, targets)[0] - floor
""",
    "bs_conv2d": """
def bs_conv2d_forward(x, w, b, stride, padding):
    return conv2d_forward(with_negation(x), w, b, stride, padding)
def bs_conv2d_backward(dy, cache):
    dx, dw, db = conv2d_backward(dy, cache)
    return with_negation_backward(dx), dw, db
""",
    "skip_zeros": """
def skip_zeros(weights_at, x, p_in):
    z = weights_at(p_in[:0]).sum(axis=1)
    for j in np.flatnonzero(x):
        z += weights_at(p_in[j : j + 1])[:, 0] * x[j]
    return z
""",
    "backend_neutral": """
def zero_pad(x, p):  # NumPy hands this call to CuPy
    return np.pad(x, ((0, 0), (0, 0), (p, p), (p, p)))
def one_hot(labels, logits):
    xp = array_module(labels)
    hot = xp.zeros_like(logits)
    hot[xp.arange(len(labels)), labels] = 1
    return hot @ xp.eye(hot.shape[1], dtype=hot.dtype)
""",
}


@pytest.mark.parametrize(("name", "right", "wrong", "words"), WRONG, ids=[row[0] for row in WRONG])
def test_a_typical_mistake_is_explained(judge, name, right, wrong, words):
    assert right in EXERCISES[name].solution
    result = judge(name, EXERCISES[name].solution.replace(right, wrong))
    assert result.verdict in ("fail", "error")
    assert words in " ".join(result.text(verbose=True).split())


@pytest.mark.parametrize("name", RIGHT)
def test_another_right_answer_passes(judge, name):
    result = judge(name, EXERCISES[name].solution + RIGHT[name])
    assert result.verdict == "pass", result


def test_tied_maxima_may_not_each_take_the_whole_gradient(judge):
    code = EXERCISES["max_pool"].solution
    code = code.replace("cols.argmax(axis=2)", "cols == cols.max(axis=2, keepdims=True)")
    code = code.replace("(winners[:, :, None, None] == numbers)", "winners.reshape(SHAPE)")
    code = code.replace("SHAPE", "*dy.shape[:2], size, size, *dy.shape[2:]")
    assert judge("max_pool", code).diagnosis[0].kind == "ties"


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("relu", "from scratchnet.ops import relu_forward, relu_backward"),
        ("project", "from scratchnet.course.exercises.project import project"),
        ("im2col", "from scratchnet.course import given\nim2col = lambda *a: given.im2col(*a)"),
        ("cwnl", "import scratchnet as s\ncwnl_backward = lambda *a: s.ops.cwnl_backward(*a)"),
    ],
)
def test_the_librarys_answer_is_not_the_students(judge, name, code):
    result = judge(name, EXERCISES[name].solution + code)
    assert result.verdict == "missing"
    assert "Write your own" in " ".join(result.text(verbose=True).split())


def test_a_forgotten_gradient_is_not_excused(judge):
    code = EXERCISES["product"].solution.replace("dy * a\n", "None\nCONSTANTS = ['b']")
    result = judge("product", code)
    assert result.verdict == "fail" and "CONSTANTS" not in str(result)


def test_the_first_wrong_stage_is_the_one_reported(judge):
    code = EXERCISES["batch_norm_steps"].solution
    code = code.replace("(2 * std)", "std").replace("-dcentred.sum", "dcentred.sum")
    reports = judge("batch_norm_steps", code).reports
    assert [report.verdict for report in reports] == ["pass", "pass", "fail"]
    assert "dvar is 2 times the right value" in str(reports[-1])


@pytest.mark.parametrize(
    ("name", "right", "wrong", "words"),
    [
        ("transformer_block", "(da, norm2)", "(da.reshape(dy.shape), norm1)", "`norm1`"),
        ("transformer_block", "backward(dh, mixing)", "backward(dy, mixing)", "`dy`"),
        ("rnn", "reversed(range(x.shape[1]))", "range(x.shape[1])", "wrong direction"),
        ("rnn", "reversed(range(x.shape[1]))", "range(x.shape[1] - 1, 0, -1)", "right steps"),
        ("square", "dy * 2 * x", "2 * x", "whatever dy is"),
        ("attention", "positions[None, :] > ", "positions[None, :] >= ", "smallest input"),
    ],
)
def test_the_line_that_is_blamed_is_the_wrong_one(judge, name, right, wrong, words):
    code = EXERCISES[name].solution
    if "norm1" in wrong:  # so that the two caches have one shape
        code = code.replace("forward(h.reshape(-1, len(wq)), gamma2", "forward(h, gamma2")
        code = code.replace("dense_forward(a, w1", "dense_forward(a.reshape(-1, len(wq)), w1")
    first = judge(name, code.replace(right, wrong)).diagnosis[0]
    assert wrong in first.source and words in first.message and "overflow" not in first.message


def test_the_wrong_variable_is_not_called_right_because_the_solution_has_its_value(judge):
    split = "".join(
        f"    {name} = split({source})\n" for name, source in [("q", "q"), ("v", "k"), ("k", "k")]
    )
    reshape = ".reshape(n, length, heads, head_size).swapaxes(1, 2)\n"
    code = EXERCISES["attention"].solution.replace(
        "".join(f"    {name} = {name}{reshape}" for name in "qkv"),
        f"    def split(a):\n        return a{reshape}{split}",
    )
    first = judge("attention", code).diagnosis[0]
    assert (first.source, first.fix) == ("v = split(k)", "v = split(v)")
