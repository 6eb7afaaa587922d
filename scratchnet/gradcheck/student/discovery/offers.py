"""Arguments that the file itself offers: its option strings, its initialiser, its other layers."""

from functools import cached_property
from types import FunctionType
from typing import Any

from scratchnet.gradcheck.student.discovery import inputs, names, survey
from scratchnet.gradcheck.student.discovery.inputs import Choice, Layout
from scratchnet.gradcheck.student.discovery.names import role, says
from scratchnet.gradcheck.student.discovery.survey import Candidate, Namespace, parameters

MOST_WORDS = 6
OPTIMISERS = "adam|velocity|momentum|rms[a-z]*|optimi[a-z]*"
MAKERS = "init[a-z]*|inicializa[a-z]*|create|build|make|setup"
NOT_FOR_TRAINING = "test|eval[a-z]*|infer[a-z]*|predict|constant|running"
NOT_STACKABLE = inputs.IMAGES + "|softmax|drop|embed|rnn|lstm|gru|input"


class Offers:
    def __init__(self, candidate: Candidate, forward: FunctionType, namespace: Namespace) -> None:
        self.candidate, self.namespace = candidate, namespace
        self.methods = [f for name, f in candidate.functions.items() if name.startswith("self.")]
        functions = [forward, candidate.functions[candidate.backward], *self.methods]
        constants = [c for f in functions for c in f.__code__.co_consts if isinstance(c, str)]
        self.words = [word for word in dict.fromkeys(constants) if word.isidentifier()]

    def choices(self, name: str, part: str, layout: Layout) -> list[Choice]:
        """What the file offers for an argument, among the usual choices for its role."""
        words = [Choice("value", word) for word in self.options(name)]
        makers = [
            Choice("made", callee)
            for callee in self.candidate.functions
            if part in ("parameters", "weight") and len(name) > 2
            if "." not in callee and says(callee, MAKERS) and not says(callee, OPTIMISERS)
        ]
        usual = inputs.options(part, layout)
        if name.startswith("self.") and says(name, names.LAYERS):
            return self.parts(name)
        first = usual[: role(name) != "unknown"]
        return [*words, *makers, *first, *self.parts(name), *usual[len(first) :]]

    def setups(self) -> list[Choice]:
        """Methods that may have to make the parameters before the forward pass can run."""
        return [
            Choice("value", name)
            for name, method in self.candidate.functions.items()
            if name.startswith("self.") and name != "self.__init__" and says(name, MAKERS)
            if all(p.default is not p.empty for p in parameters(method))
        ]

    def options(self, name: str) -> list[str]:
        """The strings that the code may compare the argument `name` with."""
        if role(name) != "option":
            return []
        usable = [w for w in self.words if role(w) in ("unknown", "training")]
        usable = [w for w in usable if not says(w, NOT_FOR_TRAINING)][:MOST_WORDS]
        usable = usable or (["train"] if says(name, "mode") else ["tanh", "sigmoid", "relu"])
        backward = self.candidate.functions[self.candidate.backward]
        return usable + ["test"] * ("test" in survey.mentions(backward))

    def parts(self, name: str) -> list[Choice]:
        """The file's own layers, activations and losses, for an argument that wants one."""
        name = name.removeprefix("self.")
        loss = says(name, f"{names.LOSS}|criterion")
        if says(name, names.LAYERS):
            plain = [part for part in self._objects if not says(part["name"], names.LOSS)]
            dense, active = ([p for p in plain if bool(p["args"]) == sized] for sized in (1, 0))
            stack = [*dense[:1], *active[-1:], *dense[:1], *active[:1]]
            return [Choice("part", stack)] * bool(stack)
        if not (loss or says(name, "act[a-z]*|nonlinearity|f|fn|func(tion)?")):
            return []
        slope = says(name, names.SLOPE)
        functions = [
            {"$": "name", "name": c.backward if slope else c.forwards[0]}
            for c in survey.of_functions(self.namespace)
            if c.forwards and says(c.backward, names.SLOPE) and says(c.backward, names.LOSS) == loss
        ]
        objects = [
            p for p in self._objects if says(p["name"], names.LOSS) == loss and not p["args"]
        ]
        functions += [{"$": "cos" if slope else "sin"}] * (not loss)
        kinds = [{"$": "name", "name": part["name"]} for part in objects[:1]]
        return [Choice("part", part) for part in [*objects[:2], *functions[:1], *kinds]]

    @cached_property
    def _objects(self) -> list[dict[str, Any]]:
        """The classes that can be made from sizes alone, and keep the size of their input."""
        found = []
        for name, cls in survey.classes(self.namespace).items():
            passes = [c.functions[c.backward] for c in survey.of_class(name, cls, {})]
            needed = [p.name for p in parameters(cls) if p.default is p.empty]
            values = {"inputs": inputs.SIZES["D"], "outputs": inputs.SIZES["D"], "rate": 0.03}
            args = [values.get(part) for part in inputs.size_roles(needed)]
            unfit = name == self.candidate.owner or says(name, rf"\w*({NOT_STACKABLE})\w*")
            if not (unfit or None in args or all(map(survey.is_blank, passes))):
                found.append({"$": "instance", "name": name, "args": args})
        return found
