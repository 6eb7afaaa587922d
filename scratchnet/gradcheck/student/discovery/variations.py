"""Code that is right is tried again wherever a choice of ours may have hidden a mistake."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from scratchnet.gradcheck.student.discovery import evidence, inputs, traits
from scratchnet.gradcheck.student.discovery.forward import Forward
from scratchnet.gradcheck.student.discovery.inputs import Choice, Key, Recipe
from scratchnet.gradcheck.student.discovery.names import DATA, role, subject
from scratchnet.gradcheck.student.discovery.reading import Reading
from scratchnet.gradcheck.student.discovery.search import PassSearch
from scratchnet.gradcheck.student.discovery.variables import part_of

DRAWS_OF_NUMBERS = 8  # code for single numbers takes one branch in each
UNVARIED = "count", "training", "testing", "dtype", "label", "index", "batch"

# What it means if the code is not right after a change:
#   binding    even a crash is a mistake
#   convicts   a wrong gradient is a mistake, but a crash may be our doing
#   branch     the same, if the change reaches a new line; otherwise nothing
#   optional   the same, but the code may well refuse the change
#   doubts     any failure may be our doing
Weight = Literal["binding", "convicts", "branch", "optional", "doubts"]


class Variation(NamedTuple):
    reading: Reading
    weight: Weight


def variations(search: PassSearch) -> Iterator[Variation]:
    """Readings on other inputs, where these change the output or reach another line."""
    assert search.best
    best, forward = search.best, search.reader.forward
    recipe, seen, backward = best.proposal.recipe, [best], forward.candidate.function
    for change, weight in _changes(best, forward):
        changed = recipe._replace(choices=recipe.choices | change.choices, seed=change.seed)
        with search.allowance():
            if not (other := search.reader.read(changed.sized(change.sizes))):
                continue
            y = other.outputs
            is_new = not y or not any(all(map(np.array_equal, y, r.outputs)) for r in seen)
            unreached = evidence.unreached(seen, backward)
            reaches = evidence.unreached([*seen, other], backward) != unreached
            if inputs.THREE_AXES in change.choices.values():  # only if forward flattens them
                is_new = [a.shape for a in y] == [a.shape for a in best.outputs]
            if weight == "branch":
                is_new = reaches and other.shaped
            if is_new or (reaches and other.right):
                seen.append(other)
                yield Variation(other, weight)
                if other.right and weight == "binding":  # a stride and padding are tried together
                    recipe = changed
    with search.allowance():
        yield from _unbroadcast(search, best)


def _changes(best: Reading, forward: Forward) -> Iterator[tuple[Recipe, Weight]]:
    """Each is a recipe that holds only what changes."""
    recipe = best.proposal.recipe
    nothing = Recipe({}, {}, recipe.layout)
    if all(variable.value.size == 1 for variable in best.routine.variables):
        yield from ((nothing._replace(seed=k), "convicts") for k in range(1, DRAWS_OF_NUMBERS))
    if any("K" in str(choice.spec) for choice in recipe.choices.values() if choice.kind != "given"):
        yield nothing.sized(inputs.OTHER_KERNEL[recipe.sizes["K"]]), "optional"
    sizes: list[Choice] = []
    for position, (key, choice) in enumerate(recipe.choices.items()):
        is_usual_batch = choice == Choice("real", "N D") and recipe.sizes["D"] == inputs.SIZES["D"]
        if position == 0 and is_usual_batch:
            yield nothing.choosing(key, inputs.THREE_AXES), "optional"
        elif inputs.is_target(key[-1], choice) and choice.kind != "given":
            classes = [c for c in forward.options(recipe, key) if c.kind in inputs.CLASSES]
            yield from ((nothing.choosing(key, other), "branch") for other in classes)
        elif choice.kind == "size" and choice in sizes:
            yield nothing.choosing(key, Choice("size", "L")), "doubts"
        elif choice.kind in ("value", "default", "given") and role(key[-1]) not in UNVARIED:
            value = forward.default(key) if choice.kind == "default" else choice.spec
            for other, weight in _other_values(key, value, forward):
                yield nothing.choosing(key, Choice("value", other)), weight
        sizes.append(choice)


def _other_values(key: Key, value: Any, forward: Forward) -> Iterator[tuple[Any, Weight]]:
    """Each other option; and for a 0 or a 1, which makes a term or a factor vanish, a number."""
    part = role(key[-1])
    if isinstance(value, bool):
        yield not value, "doubts"
    elif isinstance(value, str | None):
        # relu_backward need not be right for the other activations of its forward pass.
        is_general = subject(forward.candidate.backward) <= subject(forward.callee)
        for word in forward.offers.words(key[-1]):
            if is_general or word in traits.mentions(forward.candidate.function):
                yield word, "convicts"
    elif part in ("stride", "pad") and isinstance(value, int | tuple):
        for n in (2, 1) if part == "stride" else (1, 0):
            yield (n,) * len(value) if isinstance(value, tuple) else n, "binding"
    elif part == "chance" and isinstance(value, float | int):
        yield 0.7, "convicts"
    elif isinstance(value, float | int) and value in (0, 1):
        yield 0.7 if value else 0.3, "convicts"
        if isinstance(value, int) and part == "unknown":
            yield value + 1, "doubts"


def _unbroadcast(search: PassSearch, best: Reading) -> Iterator[Variation]:
    """An array of ours may be a bias, whose gradient is right only because it needs no sum."""
    forward, recipe = search.reader.forward, best.proposal.recipe
    if forward.is_entrywise:
        return
    units = [n for v in best.routine.variables for n in v.value.shape if n != recipe.sizes["N"]]
    for variable in best.claimed[1:]:
        key = variable.paths[0][1:]
        is_ours = recipe.choices.get(key, inputs.DEFAULT).kind in inputs.PLAIN
        if is_ours and part_of(variable) not in DATA and evidence.is_broadcast(variable, best):
            shapes = [f"{n}{ones}" for n in dict.fromkeys(units) if n > 1 for ones in ("", " 1")]
            for shape in shapes:
                other = search.reader.read(recipe.choosing(key, Choice("real", shape)))
                if other and other.wrong == [variable.name] and other.evidence:
                    yield Variation(other, "doubts")
