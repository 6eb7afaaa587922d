"""The sum in equation 3, z[n, i] = sum_j subnet(P_i, P_j, S_n) x[n, j], one tile at a time.

With channels, the subnet gives an F x C matrix where that equation has one number.

A *source* is an input j of a case n. Its features are [P_j, S_n]. Sources with x = 0 add nothing
to z or to the subnet's gradient, so they are left out: four fifths of a digit. With no signals
every case has the same weights, so a source is just an input, shared by all the cases.

Tiles are small enough for the cache on a CPU, and large on a GPU. Their hidden layers are kept for
the backward pass within a fixed budget, and whatever does not fit is computed again.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from scratchnet.backend import Array, array_module, backend_of, to_backend
from scratchnet.fast import pairs
from scratchnet.fast.pairs import PairNet
from scratchnet.fast.threads import blocks, on_every_core

Result = TypeVar("Result")

TILE_VALUES = {"numpy": 1_200_000, "cupy": 120_000_000}
"""Hidden values per tile. The paper's omega has 59 per pair."""

MOST_OUTPUTS, MOST_SOURCES = 1024, {"numpy": 1024, "cupy": 4096}
"""The longest sides of a tile."""


class Sources(NamedTuple):
    x: Array
    s: Array
    p_in: Array
    cases: np.ndarray | None  # the case of each source, in ascending order; None if shared
    inputs: np.ndarray  # the input of each source


class Tile(NamedTuple):
    sources: slice
    outputs: slice
    kept: list[Array]  # the last few hidden layers, or none


class SumCache(NamedTuple):
    net: PairNet
    sources: Sources
    tiles: list[Tile]


def sum_forward(
    x: Array,
    wanted: np.ndarray,
    s: Array,
    subnet: Sequence[Array],
    p_in: Array,
    p_out: Array,
    keep_bytes: int,
) -> tuple[Array, SumCache]:
    """x (N, C, J) -> z (N, F, I). `wanted` (N, J), on the host, is true wherever x is not zero."""
    xp, channels = array_module(x), x.shape[1]
    net = pairs.prepare(subnet, p_out, p_in, s)
    sources = _list_sources(x, s, p_in, wanted)
    tiles = _cut_tiles(net, len(sources.inputs), keep_bytes)

    def work(tile: Tile) -> tuple[slice, Array]:
        features, n, amounts = _gather(sources, tile)
        weights = _weights(net, features, tile, channels)
        if n is None:
            flat = weights.reshape(len(weights), amounts[0].size, -1)
            return slice(None), (amounts.reshape(len(x), -1) @ flat).swapaxes(0, 1)
        terms = weights * amounts.T[:, :, None]
        terms = terms[:, 0] if channels == 1 else terms.sum(axis=1)
        return _sum_by_case(terms.swapaxes(0, 1), sources, tile)

    z = xp.zeros((len(x), net.n_values // channels, len(p_out)), x.dtype)
    for tile, (cases, part) in _each(work, tiles, x):
        z[cases, :, tile.outputs] += part
    return z, SumCache(net, sources, tiles)


def sum_backward(dz: Array, cache: SumCache) -> tuple[Array, list[Array]]:
    """dz (N, F, I) -> ds (N, E), and the subnet's gradient."""
    net, sources, tiles = cache
    xp, axes = array_module(dz), sources.p_in.shape[1]

    def work(tile: Tile) -> tuple[pairs.TileGradient, Array, slice, Array]:
        features, n, amounts = _gather(sources, tile)
        hidden = _hidden_layers(net, features, tile, kept_are_filled=True)
        dpart = dz[:, :, tile.outputs].swapaxes(0, 1)
        if n is None:
            dweights = amounts.reshape(len(dz), -1).T @ dpart
        else:
            dweights = dpart[:, n][:, None] * amounts.T[:, :, None]
        part = pairs.backward(net, dweights.reshape(net.n_values, len(features), -1), hidden)
        if n is None:
            return part, part.db @ features, slice(None), 0
        dsignals = part.db.T @ net.w_source[:, axes:]
        return part, part.db @ features, *_sum_by_case(dsignals, sources, tile)

    ds, da, dw_source = (xp.zeros_like(array) for array in (sources.s, net.a, net.w_source))
    dlater = [xp.zeros_like(w) for w in net.later]
    for tile, (part, dw_part, cases, ds_part) in _each(work, tiles, dz):
        da[:, tile.outputs] += part.da
        dw_source += dw_part
        ds[cases] += ds_part
        for total, dw in zip(dlater, part.dlater, strict=True):
            total += dw
    return ds, pairs.subnet_gradient(net, da, dw_source, dlater)


def input_gradient(dz: Array, cache: SumCache) -> Array:
    """dx[n, j] = sum_i dz[n, i] subnet(P_i, P_j, S_n). Inputs that are zero have one too."""
    net, (x, s, p_in, cases, _), _ = cache
    n_cases, channels, n_inputs = x.shape
    sources = _list_sources(x, s, p_in, np.ones((n_cases, n_inputs), bool))

    def work(tile: Tile) -> Array:
        features, n, _ = _gather(sources, tile)
        weights, dpart = _weights(net, features, tile, channels), dz[:, :, tile.outputs]
        if n is None:
            flat = weights.transpose(0, 3, 2, 1).reshape(dpart[0].size, -1)
            return (dpart.reshape(n_cases, -1) @ flat).reshape(n_cases, -1, channels)
        return (weights * dpart[n].swapaxes(0, 1)[:, None]).sum(axis=3).sum(axis=0).T

    dx = array_module(x).zeros((n_cases, n_inputs, channels), x.dtype)
    by_source = dx if cases is None else dx.reshape(-1, channels)
    for tile, part in _each(work, _cut_tiles(net, len(sources.inputs), 0), dz):
        by_source[..., tile.sources, :] += part
    return dx.swapaxes(1, 2)


def _list_sources(x: Array, s: Array, p_in: Array, wanted: np.ndarray) -> Sources:
    if s.shape[1] == 0:
        return Sources(x, s, p_in, None, np.flatnonzero(wanted.any(axis=0)))
    cases, inputs = np.nonzero(wanted)
    return Sources(x, s, p_in, cases, inputs)


def _gather(sources: Sources, tile: Tile) -> tuple[Array, Array | None, Array]:
    """A tile's features (M, features), each source's case (M,) and its x (M, C).

    Sources that are shared have no case, and their x is (N, C, M).
    """
    x, s, p_in, all_cases, all_inputs = sources
    j = to_backend(all_inputs[tile.sources], backend_of(x))
    if all_cases is None:
        return p_in[j], None, x[:, :, j]
    n = to_backend(all_cases[tile.sources], backend_of(x))
    return array_module(x).concatenate([p_in[j], s[n]], axis=1), n, x.swapaxes(1, 2)[n, j]


def _sum_by_case(terms: Array, sources: Sources, tile: Tile) -> tuple[slice, Array]:
    """A row for each of the tile's sources -> the tile's cases, and the sum of each one's rows.

    A product with a matrix of ones and zeros would pass one case's NaN to all, since 0 NaN is NaN.
    """
    assert sources.cases is not None
    xp, cases = array_module(terms), sources.cases[tile.sources]
    whose, counts = slice(int(cases[0]), int(cases[-1]) + 1), np.bincount(cases - cases[0])
    ends = counts.cumsum()
    if xp is np:
        return whose, np.add.reduceat(terms, ends - counts)  # every case has a source
    first, end = (to_backend(bound[:, None], backend_of(terms)) for bound in (ends - counts, ends))
    rows = first + xp.arange(int(counts.max()))
    rows = xp.where(rows < end, rows, -1)
    padded = xp.concatenate([terms, xp.zeros_like(terms[:1])])  # so that row -1 adds nothing
    return whose, padded[rows].sum(axis=1)


def _weights(net: PairNet, features: Array, tile: Tile, channels: int) -> Array:
    """The subnet's values on a tile: (F, C, sources, outputs)."""
    hidden = _hidden_layers(net, features, tile, kept_are_filled=False)
    values = pairs.last_layer(net, features, tile.outputs, hidden)
    return values.reshape(-1, channels, *values.shape[1:])


def _hidden_layers(net: PairNet, features: Array, tile: Tile, kept_are_filled: bool) -> list[Array]:
    count = len(features) * (tile.outputs.stop - tile.outputs.start)
    missing = net.heights[: len(net.heights) - len(tile.kept)]
    hidden = [pairs.temporary(f"g{k}", (rows, count), features) for k, rows in enumerate(missing)]
    hidden += tile.kept
    to_fill = hidden[: len(missing)] if kept_are_filled else hidden
    if to_fill:
        pairs.first_layer(net, features, tile.outputs, to_fill[0])
        pairs.later_layers(net, to_fill)
    return hidden


def _cut_tiles(net: PairNet, n_sources: int, keep_bytes: int) -> list[Tile]:
    heights, n_outputs = net.heights, net.a.shape[1]
    backend = backend_of(net.a)
    most_pairs = TILE_VALUES[backend] // max(sum(heights) + net.n_values - 1, 1)
    output_blocks = blocks(n_outputs, MOST_OUTPUTS)
    most_sources = min(most_pairs // output_blocks[0].stop, MOST_SOURCES[backend])
    source_blocks = blocks(n_sources, most_sources)
    if backend == "numpy" and len(source_blocks) in (3, 5, 7):  # so few would leave a core idle
        source_blocks = blocks(n_sources, math.ceil(n_sources / (len(source_blocks) + 1)))

    # If not everything fits, give up the first layer, which is the cheapest to compute again.
    room, n_pairs = keep_bytes // net.a.itemsize, n_sources * n_outputs
    if sum(heights) * n_pairs > room:
        heights = heights[1:]
    store = array_module(net.a).empty(min(room, sum(heights) * n_pairs), net.a.dtype)

    tiles, used = [], 0
    for sources in source_blocks:
        for outputs in output_blocks:
            count, kept = (sources.stop - sources.start) * (outputs.stop - outputs.start), []
            if used + sum(heights) * count <= len(store):
                for rows in heights:
                    kept.append(store[used : used + rows * count].reshape(rows, count))
                    used += rows * count
            tiles.append(Tile(sources, outputs, kept))
    return tiles


def _each(
    work: Callable[[Tile], Result], tiles: list[Tile], like: Array
) -> Iterator[tuple[Tile, Result]]:
    """Each tile with its result. On a CPU they come in waves, so that few results wait at once."""
    if backend_of(like) == "numpy":
        for wave in blocks(len(tiles), 256):
            yield from zip(tiles[wave], on_every_core(work, tiles[wave]), strict=True)
    else:
        yield from zip(tiles, map(work, tiles), strict=True)
