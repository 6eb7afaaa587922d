"""The BSconvnet study's tables, verdicts and figures."""

import statistics
from collections.abc import Iterator
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from scratchnet.experiments.bsconvnet import VARIANTS, Preset
from scratchnet.experiments.study import Study
from scratchnet.experiments.tables import exceeds, percent, section
from scratchnet.training import plots

Scores = dict[str, list[float]]


def write(study: Study, preset: Preset, found: dict[str, Any]) -> str:
    """Draw the figures of whichever parts are finished, and return the report's text."""
    variants = {name: found[name] for name in VARIANTS if name in found}
    train, test = (
        {name: [seed[key] for seed in result["seeds"]] for name, result in variants.items()}
        for key in ("train_accuracy", "test_accuracy")
    )
    rows = [
        (name, _rates(result), percent(train[name]), percent(test[name]))
        for name, result in variants.items()
    ]
    title = f"Accuracy after {preset.epochs} epochs on {preset.cases:,} images, three seeds"
    text = section(title, ("Network", "Rates tried", "Training %", "Test %"), rows, "variants")
    if variants:
        plots.save(_variants(train, test), study.folder / "variants.png")
    claims = _claims(train, test, chance=1 / len(study.dataset.classes))
    text += section("Claims, with 95% intervals", ("Claim", "Evidence", "Verdict"), claims)
    if paper := found.get("paper"):
        row = paper["epochs"], f"{paper['train_accuracy']:.1%}", f"{paper['test_accuracy']:.1%}"
        drawn = ["paper"] if "history" in paper else []
        text += section("The paper's recipe", ("Epochs", "Training", "Test"), [row], *drawn)
        if drawn:
            steps_per_epoch = paper["history"][-1]["step"] // paper["epochs"]
            plots.accuracy_curves(study.folder / "paper.png", paper["history"], steps_per_epoch)
    return text


def _claims(train: Scores, test: Scores, chance: float) -> Iterator[tuple[str, str, str]]:
    if "bsconvnet" not in test:
        return
    ours = test["bsconvnet"]
    gaps = {name: [a - b for a, b in zip(train[name], test[name], strict=True)] for name in test}

    def compared(claim: str, other: str) -> Iterator[tuple[str, str, str]]:
        if other in test:
            evidence, verdict = exceeds(ours, test[other])
            yield claim, f"test accuracy, bsconvnet minus {other}: {evidence}", verdict

    def overfits(claim: str, other: str) -> Iterator[tuple[str, str, str]]:
        if other in test:
            evidence, verdict = exceeds(gaps[other], gaps["bsconvnet"])
            yield claim, f"training minus test accuracy, beyond bsconvnet's: {evidence}", verdict

    def fails(claim: str, other: str) -> Iterator[tuple[str, str, str]]:
        """To fail is to get less than halfway from guessing to BSconvnet."""
        if other in test:
            halfway = (chance + statistics.mean(ours)) / 2
            low, high = min(test[other]), max(test[other])
            verdict = "holds" if high < halfway else "does not hold" if low > halfway else "unclear"
            yield claim, f"{low:.1%} to {high:.1%}; failing is below {halfway:.1%}", verdict

    yield from overfits("1. The fully connected BSnet overfits", "bsnet")
    yield from compared("2. BSconvnet beats an ordinary network", "ordinary")
    yield from fails("3. It fails without batch norm", "no-batch-norm")
    yield from fails("4. It fails without negation", "no-negation")
    yield from overfits("5 x 5 kernels overfit more than separable ones", "5x5")
    yield from compared("Separable kernels beat 5 x 5", "5x5")
    yield from compared("SGD beats Adam", "adam")
    if "equal-weights" in test:
        evidence, verdict = exceeds(test["equal-weights"], ours)
        yield "Equal weights help", f"test accuracy, with minus without: {evidence}", verdict


def _rates(result: dict[str, Any]) -> str:
    rates = map(float, result["validation_accuracy_by_rate"])
    return ", ".join(f"**{r:g}**" if r == result["rate"] else f"{r:g}" for r in rates)


def _variants(train: Scores, test: Scores) -> Figure:
    figure = Figure(figsize=(7, 1.2 + 0.36 * len(test)), layout="constrained")
    ax = figure.subplots()
    for label, scores, offset in ("training", train, -0.12), ("test", test, 0.12):
        points = [(v, k + offset) for k, name in enumerate(scores) for v in scores[name]]
        ax.plot(*zip(*points, strict=True), "o", ms=5, alpha=0.7, mew=0, label=label)
    ax.set_yticks(range(len(test)), list(test))
    ax.set(xlabel="accuracy, a dot for each seed", xlim=(0, 1), ylim=(len(test) - 0.5, -0.5))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(alpha=0.3)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure
