"""The experiments of Tan (2023): every variant on one budget, and the paper's own recipe."""

import dataclasses
import functools
from typing import Any, NamedTuple

import numpy as np

from scratchnet.data import Split
from scratchnet.experiments.study import Part, Study, choose_rate
from scratchnet.layers import Layer
from scratchnet.training.classify import scores, split_cases
from scratchnet.training.job import Settings
from scratchnet.training.recipes import CLASSIFIER_QUICK

SEEDS = (0, 1, 2)
BATCH = int(CLASSIFIER_QUICK.batch)  # a step on this many images is the unit of cost


class Preset(NamedTuple):
    data: str
    cases: int
    epochs: int
    most_rates: int
    paper_epochs: int
    paper_cases: int | None


PRESETS = {
    "full": Preset("cifar10", 8000, 8, most_rates=5, paper_epochs=17, paper_cases=None),
    "small": Preset("digits", 640, 8, most_rates=2, paper_epochs=400, paper_cases=64),
}


class Variant(NamedTuple):
    model: str
    variant: str | None
    first_rate: float  # where the search starts
    cost: float  # of a step, beside BSconvnet's


VARIANTS = {
    "bsconvnet": Variant("bsconvnet", None, 0.1, 1),
    "bsnet": Variant("bsnet", None, 0.01, 0.1),
    "ordinary": Variant("convnet", None, 0.1, 1),
    "no-batch-norm": Variant("bsconvnet", "no-batch-norm", 0.03, 0.9),
    "no-negation": Variant("bsconvnet", "no-negation", 0.1, 1),
    "5x5": Variant("bsconvnet", "5x5", 0.1, 1.7),
    "adam": Variant("bsconvnet", "adam", 0.01, 1),
    "equal-weights": Variant("bsconvnet", "equal-weights", 0.1, 1),
}


def parts(preset: Preset, images: int) -> dict[str, Part]:
    """`images` is the size of the training set."""
    runs = min(preset.most_rates, 3.5) + len(SEEDS) - 1
    steps = 1.15 * runs * preset.epochs * preset.cases / BATCH  # with scoring
    found = {
        name: Part(functools.partial(compare, preset, variant), variant.cost * steps)
        for name, variant in VARIANTS.items()
    }
    steps = preset.paper_epochs * (preset.paper_cases or images) / BATCH
    return found | {"paper": Part(functools.partial(paper_recipe, preset), steps)}


def compare(preset: Preset, variant: Variant, study: Study) -> dict[str, Any]:
    """Choose the rate with seed 0 on the validation images, then test three seeds at that rate."""
    base = study.settings(
        variant.model, variant=variant.variant, cases=preset.cases, epochs=preset.epochs
    )

    def error(rate: float) -> float:
        run = study.train(dataclasses.replace(base, lr=rate))
        return np.inf if "diverged" in run else 1 - run["history"][-1]["validation_accuracy"]

    tried = choose_rate(error, variant.first_rate, preset.most_rates)
    rate = next(iter(tried))
    seeds = [_scored(study, dataclasses.replace(base, lr=rate, seed=seed)) for seed in SEEDS]
    validation = {str(rate): max(1 - tried[rate], 0) for rate in sorted(tried)}
    return {"rate": rate, "validation_accuracy_by_rate": validation, "seeds": seeds}


def paper_recipe(preset: Preset, study: Study) -> dict[str, Any]:
    """Both passes, in the paper's proportions."""
    settings = study.settings(
        "bsconvnet", recipe="paper", epochs=preset.paper_epochs, cases=preset.paper_cases
    )
    return {"epochs": preset.paper_epochs} | _scored(study, settings)


def _scored(study: Study, settings: Settings) -> dict[str, Any]:
    run, train = study.train(settings), study.dataset.train
    if "diverged" in run:  # it can only guess
        chance = 1 / len(study.dataset.classes)
        return run | {"train_accuracy": chance, "test_accuracy": chance}
    model, seen = study.model(settings), split_cases(len(train), settings.cases)[1][:2000]
    return run | {
        "parameters": model.n_params,
        "train_accuracy": _accuracy(model, Split(train.images[seen], train.labels[seen])),
        "test_accuracy": _accuracy(model, study.dataset.test),
    }


def _accuracy(model: Layer, split: Split) -> float:
    with np.errstate(all="ignore"):  # a network on the brink of diverging just scores badly
        return scores(model.predict(split.images), split.labels)["accuracy"]
