"""How each model is trained: a row of values for each recipe, and for each variant its changes.

docs/cwnl.md and docs/bsconvnet.md set the recipes side by side. A resumed run looks its recipe up
here again, so a change to a row changes how the runs that are under way go on.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from scratchnet import models
from scratchnet.data.warp import Transform, swirl, warp
from scratchnet.errors import InputError
from scratchnet.optim import SGD, SOAP, Adam, Optimizer, RProp, schedules

Start = Literal["random", "blur", "narrow blur", "equal weights", "equal kernels", "notebook"]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    task: Literal["warp", "classify"]
    network: Callable[..., Any]
    network_options: Mapping[str, Any] = field(default_factory=dict)
    start: Start = "random"

    optimizer: Callable[..., Optimizer]
    optimizer_options: Mapping[str, Any] = field(default_factory=dict)
    lr: float
    warmup: float | None = None  # the rate rises for this share of the run, then falls to 0
    drop_at: float | None = None  # after this share of the run, it is a tenth

    batch: int | Literal["all"]
    epochs: int = 0
    fewest_steps: int = 0  # on little data, whole epochs are added to reach this many
    steps: int | None = None  # in the place of those two
    keep_best: bool = False  # end with the weights that did best on the validation data

    # The warp task
    transform: Transform = warp
    pixels: int | None = None  # a step sees this many random output pixels of each case, not all
    chunk: Mapping[str, int] = field(default_factory=dict)  # cases at a time, for each backend
    validation_cases: int | None = None  # score only the first few
    reports: int | None = None  # about this many in a run, but
    steps_between_reports: int = 1  # no closer together than this

    # Classifying
    standardise: bool = False
    sigmoid_outputs: bool = False
    gain: float = 1.0  # multiplies the BS layers' starting weights
    augment: bool = False  # only all of CIFAR-10 is: other images may not survive mirroring

    def build_optimizer(self, model: Any, steps: int) -> Optimizer:
        rate: Any = self.lr
        if self.warmup is not None:
            rate = schedules.linear(self.lr, steps, self.warmup)
        elif self.drop_at is not None:
            rate = schedules.piecewise([self.lr, self.lr / 10], [round(steps * self.drop_at)])
        return self.optimizer(model, rate, **self.optimizer_options)


CWNL_QUICK = Recipe(
    task="warp",
    network=models.cwnl_warp,
    start="blur",
    optimizer=SOAP,
    # omega's last layer is stiff: a change there is added up over some 150 inputs.
    optimizer_options={"lr_scale": {"cwnl.omega.w4": 0.1, "cwnl.omega.b4": 0.1}},
    lr=0.03,
    warmup=0.03,
    batch=8,
    pixels=32,
    steps=2000,
    validation_cases=32,
    reports=8,
    steps_between_reports=150,
)
CWNL_PAPER = Recipe(
    task="warp",
    network=models.cwnl_warp,
    start="narrow blur",
    optimizer=RProp,
    lr=0.005,
    batch="all",
    chunk={"numpy": 4, "cupy": 96},  # on a CPU, so few need nothing recomputed
    steps=1000,
    validation_cases=32,
    steps_between_reports=10,
)
WARP_BASELINE = Recipe(
    task="warp",
    network=models.dense_warp,
    optimizer=Adam,
    optimizer_options={"betas": (0.9, 0.99)},
    lr=0.003,
    warmup=0.03,
    batch=96,
    epochs=30,
    fewest_steps=600,
    keep_best=True,
    reports=40,
)
CLASSIFIER_QUICK = Recipe(
    task="classify",
    network=models.bsconvnet,
    standardise=True,
    augment=True,
    optimizer=SGD,
    optimizer_options={"momentum": 0.9, "nesterov": True, "weight_decay": 5e-4},
    lr=0.05,
    warmup=0.15,
    batch=128,
    epochs=36,
    fewest_steps=500,
)
CLASSIFIER_PAPER = Recipe(
    task="classify",
    network=models.bsconvnet,
    network_options={"norm_momentum": 0.01, "norm_eps": 1e-3},  # Keras's
    start="notebook",
    sigmoid_outputs=True,  # the paper takes its softmax over them
    optimizer=SGD,
    lr=1.0,
    drop_at=150 / 170,
    batch=1000,
    epochs=170,
)

RECIPES = {
    ("cwnl", "quick"): CWNL_QUICK,
    ("cwnl", "paper"): CWNL_PAPER,
    ("dense-warp", "quick"): WARP_BASELINE,
    ("conv-warp", "quick"): replace(WARP_BASELINE, network=models.conv_warp),
    ("bsconvnet", "quick"): CLASSIFIER_QUICK,
    ("bsconvnet", "paper"): CLASSIFIER_PAPER,
    ("convnet", "quick"): replace(CLASSIFIER_QUICK, network=models.ordinary_convnet),
    ("convnet", "paper"): replace(CLASSIFIER_PAPER, network=models.ordinary_convnet),
    ("bsnet", "quick"): replace(CLASSIFIER_QUICK, network=models.bsnet),
    ("bsnet", "paper"): replace(CLASSIFIER_PAPER, network=models.bsnet, network_options={}),
}

GAINS = (1.5, 2.0, 2.5)
"""Without batch norm, a BS convolution keeps its signal's size at about 2.2 times Glorot's."""

VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {
    "random-start": ("cwnl", {"start": "random"}),
    "wide-start": ("cwnl", {"start": "blur"}),
    "narrow-start": ("cwnl", {"start": "narrow blur"}),
    "early-stopping": ("cwnl", {"keep_best": True, "reports": 40, "steps_between_reports": 1}),
    "soap": ("dense-warp conv-warp", {"optimizer": SOAP, "optimizer_options": {"refresh": 40}}),
    "swirl": ("cwnl dense-warp conv-warp", {"transform": swirl}),
    "no-batch-norm": ("bsconvnet convnet", {"network_options": {"batch_norm": False}}),
    **{
        f"no-batch-norm-x{gain:g}": (
            "bsconvnet",
            {"network_options": {"batch_norm": False}, "gain": gain},
        )
        for gain in GAINS
    },
    "max-pool": ("convnet", {"network_options": {"negation": False}}),
    "no-negation": ("bsconvnet", {"network_options": {"negation": False}}),
    "5x5": ("bsconvnet convnet", {"network_options": {"separable": False}}),
    "adam": ("bsconvnet convnet bsnet", {"optimizer": Adam, "optimizer_options": {}, "lr": 0.01}),
    "equal-weights": ("bsconvnet bsnet", {"start": "equal weights"}),
    "equal-kernels": ("bsconvnet", {"start": "equal kernels"}),
    "text": ("bsconvnet", {"start": "equal weights"}),  # with `paper`: as the text describes it
}
"""The models that have each variant, and the values that it replaces. Network options add up."""

MODELS = tuple(dict.fromkeys(model for model, _ in RECIPES))
RECIPE_NAMES = tuple(dict.fromkeys(name for _, name in RECIPES))
DEFAULT_DATA = {"warp": "digits", "classify": "cifar10"}


def find_recipe(model: str, name: str = "quick", variant: str | None = None) -> Recipe:
    if model not in MODELS:
        raise InputError(f"Unknown model {model!r}. Choose from {', '.join(MODELS)}.")
    if (model, name) not in RECIPES:
        known = ", ".join(recipe for owner, recipe in RECIPES if owner == model)
        raise InputError(f"{model} has no recipe {name!r}. Choose from {known}.")
    recipe = RECIPES[model, name]
    if variant is None:
        return recipe
    variants = {k: changes for k, (owners, changes) in VARIANTS.items() if model in owners.split()}
    if variant not in variants:
        raise InputError(f"{model} has no variant {variant!r}. Choose from {', '.join(variants)}.")
    changes = dict(variants[variant])
    changes["network_options"] = {**recipe.network_options, **changes.get("network_options", {})}
    return replace(recipe, **changes)
