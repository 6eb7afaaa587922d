"""Right training programs of every usual make, from tiny to saturated, and their slips."""

from typing import NamedTuple

HIDDEN = {  # each with its slope
    "sigmoid": ("1 / (1 + np.exp(-z))", "h * (1 - h)"),
    "tanh": ("np.tanh(z)", "(1 - h**2)"),
    "relu": ("np.maximum(0, z)", "(z > 0)"),
    "leaky": ("np.where(z > 0, z, 0.01 * z)", "np.where(z > 0, 1, 0.01)"),
}
SOFTMAX = "np.exp(s - s.max(1)[:, None]); y = y / y.sum(1, keepdims=True)"
LOGISTIC = "1 / (1 + np.exp(-s))"
BINARY = "-np.mean(t * np.log(y + EPS) + (1 - t) * np.log(1 - y + EPS))"
OUTPUTS = {  # each with its loss, and the gradient for s
    "linear": ("s", "np.mean((y - t) ** 2)", "(y - t)"),
    "squashed": (LOGISTIC, "np.mean((y - t) ** 2)", "(y - t) * y * (1 - y)"),
    "binary": (LOGISTIC, BINARY, "(y - t)"),
    "softmax": (SOFTMAX, "-np.sum(t * np.log(y + EPS))", "(y - t)"),
}
UPDATES = {
    "plain": "P[k] -= rate * G[k]",
    "momentum": "M[k] = 0.9 * M[k] - rate * G[k]; P[k] += M[k]",
    "adam": "M[k] = 0.9 * M[k] + 0.1 * G[k]; V[k] = 0.999 * V[k] + 0.001 * G[k] ** 2; "
    "P[k] -= rate * M[k] / (1 - 0.9**n) / (np.sqrt(V[k] / (1 - 0.999**n)) + 1e-8)",
}
STARTS = "0.01 * rng.normal", "0.3 * rng.normal", "rng.normal", "rng.random", "5 * rng.normal"

PROGRAM = """\
import numpy as np
rng = np.random.default_rng({seed})
X = ({inputs} * rng.random((16, 6))).astype("{dtype}")
T = np.eye({classes})[rng.integers(0, {classes}, 16)][:, :{outputs}].astype("{dtype}")
sizes = {{"A": (6, {units}), "a": {units}, "B": ({units}, {outputs}), "b": {outputs}}}
P = {{k: ({start}(size=size)).astype("{dtype}") for k, size in sizes.items()}}
M, V = ({{k: np.zeros_like(P[k]) for k in P}} for _ in range(2))
rate, n, EPS = {rate}, 0, {guard}
for epoch in range(50):
    for i in range(0, 16, {batch}):
        x, t = X[i : i + {batch}], T[i : i + {batch}]
        z = x @ P["A"] + P["a"]
        h = {hidden[0]}
        s = h @ P["B"] + P["b"]
        y = {output[0]}
        loss = {loss}
        ds = {output[2]}
        dz = ds @ P["B"].T * {hidden[1]}
        G = {{"A": x.T @ dz, "a": dz.sum(0), "B": h.T @ ds, "b": ds.sum(0)}}
        n += 1
        for k in P:
            {update}
"""

CHOICES = {
    "seed": range(100),
    "hidden": list(HIDDEN),
    "output": list(OUTPUTS),
    "update": list(UPDATES),
    "start": STARTS,
    "inputs": (1, 10, 255),
    "units": (2, 12),
    "outputs": (1, 3),
    "batch": (1, 4, 16),
    "rate": (1e-6, 1e-3, 0.1, 2.0),
    "guard": (0, 1e-12, 1e-7),
    "dtype": ("float64", "float32"),
    "has_loss": (True, False),
}


class Slip(NamedTuple):
    old: str
    new: str


SLIPS = [
    Slip('P["B"].T * ', 'P["B"].T + 0 * '),
    Slip("x.T @ dz", "x.T @ (ds @ P['B'].T)"),
    Slip("h.T @ ds", "z.T @ ds"),
    Slip("dz = ds", "dz = -ds"),
]


def program(hidden, output, update, outputs, has_loss, **settings):
    outputs = 3 if output == "softmax" else outputs
    return PROGRAM.format(
        hidden=HIDDEN[hidden],
        output=OUTPUTS[output],
        update=UPDATES[update],
        loss=OUTPUTS[output][1] if has_loss else None,
        outputs=outputs,
        classes=max(outputs, 2),
        **settings,
    )
