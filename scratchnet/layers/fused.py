"""A `Sequential` that runs a convolution, its ReLU and its batch norm as one op."""

from typing import Any, NamedTuple, cast

from scratchnet.backend import Array
from scratchnet.fast import conv_block
from scratchnet.fast.conv import suits
from scratchnet.fast.conv_block import ConvBlockCache
from scratchnet.layers.base import Grads, InputGrad, kept
from scratchnet.layers.batch_norm import BatchNorm
from scratchnet.layers.boolean import BSConv2D
from scratchnet.layers.conv import Conv2D
from scratchnet.layers.modes import evaluating, is_evaluating, is_plain
from scratchnet.layers.sequential import Sequential, SequentialCache, run_forward
from scratchnet.layers.simple import ReLU


class Replay(NamedTuple):
    """The cache of an evaluating pass, which `backward` runs again. Most never get a `backward`."""

    x: Array


class Fused(Sequential):
    """It gives the same numbers as a `Sequential`, under the same names, and sooner.

    On the CPU, for 16 cases or more, `fast.conv_block` takes each convolution together with the
    ReLU and the batch norm after it. `plain_ops()` turns that off.
    """

    def forward(self, *inputs: Array) -> tuple[Array, Any]:
        if is_plain() or len(inputs) != 1 or self.takes_signals:
            return super().forward(*inputs)
        x, k, caches = inputs[0], 0, {}
        while k < len(self.layers):
            if self._is_block(k, x):
                x, caches[k] = self._block_forward(k, x if k else kept(x))
                k += 3
            else:
                x, caches[k] = run_forward(self.layers[k], [x], None)
                k += 1
            if is_evaluating():
                caches.clear()
        return x, Replay(kept(inputs[0])) if is_evaluating() else caches

    def backward(self, dy: Array, cache: Any, input_grad: InputGrad = True) -> tuple[Any, Grads]:
        if isinstance(cache, Replay):
            with evaluating():
                _, cache = super().forward(cache.x)
        if isinstance(cache, SequentialCache):
            return super().backward(dy, cache, input_grad)
        first, grads = self.first_needed(input_grad), dict[str, Grads]()
        for k in reversed(cache):
            wanted = k > first or bool(input_grad)
            if isinstance(cache[k], ConvBlockCache) and k + 2 >= first:
                dy, grads[str(k)], grads[str(k + 2)] = self._block_backward(k, dy, cache[k], wanted)
            elif k >= first:
                dy, grads[str(k)] = self.layers[k].backward(dy, cache[k], input_grad=wanted)
        return dy if input_grad else None, self.gather(grads)

    def _is_block(self, k: int, x: Array) -> bool:
        # Exact classes only: a subclass may compute something else.
        kinds = [type(layer) for layer in self.layers[k : k + 3]]
        return (
            kinds in ([Conv2D, ReLU, BatchNorm], [BSConv2D, ReLU, BatchNorm])
            and suits(x)
            and (self.layers[k + 2].training or is_evaluating())
        )

    def _block_forward(self, k: int, x: Array) -> tuple[Array, ConvBlockCache | None]:
        conv, norm = self.layers[k], cast(BatchNorm, self.layers[k + 2])
        w = conv.folded_weights() if isinstance(conv, BSConv2D) else conv.params["w"]
        options = {"stride": conv.config["stride"], "padding": conv.config["padding"]}
        options |= {"b": conv.params["b"], "eps": norm.config["eps"], **norm.params}
        if is_evaluating():
            return conv_block.conv_block_inference(x, w, **options, **norm.state), None
        y, cache = conv_block.conv_block_forward(x, w, **options)
        norm.track(y, cache.mean, cache.var)
        return y, cache

    def _block_backward(
        self, k: int, dy: Array, cache: ConvBlockCache, input_grad: bool
    ) -> tuple[Any, Grads, Grads]:
        conv = self.layers[k]
        dx, dw, db, dgamma, dbeta = conv_block.conv_block_backward(dy, cache, input_grad)
        dconv = conv.unfolded(dw, db) if isinstance(conv, BSConv2D) else {"w": dw, "b": db}
        return dx, dconv, {"gamma": dgamma, "beta": dbeta}
