"""Arguments that the file itself offers: its option strings, its initialiser, its other layers."""

from functools import cached_property
from types import FunctionType
from typing import Any

from scratchnet.gradcheck.student.discovery import inputs, names, survey, traits
from scratchnet.gradcheck.student.discovery.inputs import Choice, Layout
from scratchnet.gradcheck.student.discovery.names import role, says
from scratchnet.gradcheck.student.discovery.survey import Candidate, Namespace
from scratchnet.gradcheck.student.discovery.traits import formals

MOST_WORDS = 6
OPTIMISERS = "adam|velocity|momentum|rms[a-z]*|optimi[a-z]*"
ACTIVATIONS = "act[a-z]*|nonlinearity|f|fn|func(tion)?"
MAKERS = "init[a-z]*|create|build|make|setup"
NOT_STACKABLE = inputs.IMAGES + "|softmax|drop|embed|rnn|lstm|gru|input"


class Offers:
    """`used` holds the functions that a check of the candidate may run."""

    def __init__(self, candidate: Candidate, used: list[FunctionType], namespace: Namespace):
        self.candidate, self.used, self.namespace = candidate, used, namespace
        self.makers = [
            callee
            for callee, function in candidate.functions.items()
            if says(callee, MAKERS) and not says(callee, OPTIMISERS) and "." not in callee
            if not any(
                map(traits.reads_files, traits.with_helpers([function], candidate.functions))
            )
        ]

    def choices(self, name: str, part: str, layout: Layout) -> list[Choice]:
        """What the file offers for an argument, among the usual choices for its role."""
        offered = [Choice("value", word) for word in self.words(name)]
        if part in ("parameters", "weight") and len(name) > 2:
            offered += [Choice("made", callee) for callee in self.makers]
        usual = inputs.options(part, layout)
        first = [] if role(name) == "unknown" else usual[:1]
        return [*offered, *first, *self.parts(name), *usual[len(first) :]]

    def words(self, name: str) -> list[str]:
        """The strings that the code compares the argument `name` with."""
        found = [word for function in self.used for word in traits.compared(function, name)]
        if not found and role(name) == "option":
            found = [word for function in self.used for word in traits.compared(function, "")]
            found = found or (["train"] if says(name, "mode") else ["tanh", "sigmoid", "relu"])
        training = [word for word in dict.fromkeys(found) if not says(word, names.TESTING)]
        if found and not training:
            training = ["train"]
        in_backward = traits.mentions(self.candidate.function)
        return list(dict.fromkeys([*training[:MOST_WORDS], *filter(in_backward.count, found)]))

    def parts(self, name: str) -> list[Choice]:
        """The file's own layers, activations and losses, for an argument that wants one."""
        wants_loss = says(name, f"{names.LOSS}|criterion")
        if not (wants_loss or says(name, f"{names.LAYERS}|{ACTIVATIONS}")):
            return []
        objects = [part for part in self._objects if says(part["name"], names.LOSS) == wants_loss]
        plain = [part for part in objects if not part["args"]]
        if says(name, names.LAYERS):
            dense = [part for part in objects if part["args"]]
            stack = [*dense[:1], *plain[-1:], *dense[:1], *plain[:1]]
            return [Choice("part", stack)] if stack else []
        wants_slope = says(name, names.SLOPE)
        functions = [
            {"$": "name", "name": c.backward if wants_slope else c.forwards[0]}
            for c in survey.candidates("", survey.own_functions(self.namespace))
            if c.forwards and c.kind == "slope" and says(c.backward, names.LOSS) == wants_loss
        ]
        if not wants_loss:
            functions.append({"$": "cos" if wants_slope else "sin"})
        classes = [{"$": "name", "name": part["name"]} for part in plain[:1]]
        return [Choice("part", part) for part in [*plain[:2], *functions[:1], *classes]]

    @cached_property
    def _objects(self) -> list[dict[str, Any]]:
        """The classes that can be made from sizes alone, and keep the size of their input."""
        found, size = [], inputs.SIZES["D"]
        for name, cls in survey.classes(self.namespace).items():
            passes = [candidate.function for candidate in survey.of_class(name, cls, {})]
            needed = [p.name for p in formals(cls.__init__) if not p.optional]  # type: ignore[misc]
            values = {"inputs": size, "outputs": size, "rate": inputs.RATE}
            args = [values.get(part) for part in inputs.size_roles(needed)]
            unfit = name == self.candidate.owner or says(name, rf"\w*({NOT_STACKABLE})\w*")
            if not (unfit or None in args or all(map(survey.is_blank, passes))):
                found.append({"$": "instance", "name": name, "args": args})
        return found
