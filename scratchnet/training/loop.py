"""The training loop, which can be stopped at any moment and taken up again."""

import functools
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np

from scratchnet import expect
from scratchnet.backend import Array, to_host
from scratchnet.errors import DivergedError, InputError
from scratchnet.files import exclusive
from scratchnet.layers import Layer
from scratchnet.layers.modes import steady_weights
from scratchnet.layers.ties import add_tied, find_ties
from scratchnet.optim import Optimizer, RProp
from scratchnet.training.archive import PathLike
from scratchnet.training.batches import Batch, Cases, Inputs
from scratchnet.training.gradient import evaluate
from scratchnet.training.processes import OneProcess, launched_team
from scratchnet.training.progress import Progress
from scratchnet.training.record import MUST_MATCH, History, Record, Row
from scratchnet.training.saving import arrays_of
from scratchnet.training.split import Figures, Loss, Metrics, Split, require_shareable, terms

BATCH_SIZE = 32
ADVICE = "Training has diverged, and needs a lower learning rate."


def fit(
    model: Layer,
    inputs: Inputs,
    targets: Array,
    loss: Loss,
    optimizer: Optimizer,
    *,
    epochs: int | None = None,
    steps: int | None = None,
    batch_size: int | Literal["all"] | None = None,
    chunk: int | None = None,
    clip_norm: float | None = None,
    cases: np.ndarray | None = None,
    prepare: Callable[[Batch, int, np.random.Generator], Batch] | None = None,
    validation: tuple[Inputs, Array] | None = None,
    metrics: Metrics | None = None,
    keep_best: bool | Callable[[Row], float] = True,
    patience: int | None = None,
    report_every: int | None = None,
    on_report: Callable[[Row], object] | None = None,
    checkpoint: PathLike | None = None,
    resume: bool = False,
    notes: Mapping[str, Any] | None = None,
    seed: int | Sequence[int] = 0,
    rng: np.random.Generator | None = None,
    progress: bool = True,
    mpi: bool = True,
) -> History:
    """Train a model in place. Returns the history: a dict of figures for each report.

    Args:
        inputs: an array with a row for each case, or a tuple of them, on either backend.
        targets: an array with a row for each case.
        loss: (outputs, targets) -> (the mean loss, its gradient), as the losses in `ops` are.
        epochs: how many passes to make over the cases. Give this or `steps`.
        batch_size: by default 32, or "all" for RProp.
        chunk: to save memory, add up each batch's gradient from this many cases at a time.
        clip_norm: scale down a step's gradients if together they are longer than this.
        cases: train on these rows only.
        prepare: (batch, step, rng) -> the batch to use instead, for example an augmented one.
        validation: (inputs, targets) to score in evaluation mode at each report.
        metrics: more figures to report, such as `{"accuracy": training.accuracy}`.
        keep_best: end with the weights that had the lowest validation loss, if there is one, or
            the lowest value of this function of a row of the history.
        patience: stop early, after this many reports in a row that are no better by that measure.
        report_every: the steps between reports, by default an epoch's.
        on_report: is called with each new row of the history.
        checkpoint: a new file, in which to keep all that resuming needs.
        resume: continue the checkpoint's run. Build the model and the optimiser as before.
        notes: anything of your own that JSON can hold, for the checkpoint. A "fingerprint" among
            them identifies the data in the place of its checksum.
        seed: decides the order of the cases, and seeds `rng` if none is given.
        rng: what `prepare` draws from.
        progress: show it on standard error.
        mpi: share each batch among the processes that `mpiexec` started, if it started several.
    """
    training = Cases("training", inputs, targets, cases)
    held_out = None if validation is None else Cases("validation", *_pair(validation))
    size = _batch_size(batch_size, len(training), optimizer)
    epoch = len(training) // (size or len(training))
    steps, metrics = _length(epochs, steps, epoch), metrics or {}
    report_every = epoch if report_every is None else report_every
    expect.counts(report_every=report_every, chunk=1 if chunk is None else chunk)
    _require_options(resume, checkpoint, patience, bool(held_out) or callable(keep_best))
    seed = np.atleast_1d(seed).tolist()
    rng = rng or np.random.default_rng(seed)
    by_loss = operator.itemgetter("validation_loss") if held_out else None
    score = keep_best if callable(keep_best) else by_loss
    ties, names = find_ties(model.params), _names_in(model, optimizer)
    processes = launched_team() if mpi else OneProcess()

    # An overflow is reported once, as a divergence.
    with processes.at_work(), np.errstate(all="ignore"), ExitStack() as stack:
        checksum = training.check(model)
        checksum = held_out.check(model, checksum) if held_out else checksum
        notes = {"fingerprint": checksum, **(notes or {}), "batch_size": size, "seed": seed}
        processes.require_same({"steps": steps} | {name: notes[name] for name in MUST_MATCH})
        processes.require_shares(size or len(training))

        path = Path(checkpoint) if checkpoint is not None and processes.rank == 0 else None
        if path:
            stack.enter_context(exclusive(path.with_name(f".{path.name}.lock"), path))
        record = Record(model, optimizer, rng, score, bool(keep_best), path, notes)
        record.open(resume)
        first, now, rng.bit_generator.state = processes.announce(
            (record.first_step, optimizer.steps, rng.bit_generator.state)
        )
        last = first + steps
        _require_steps_left(optimizer, now, last)
        at_once = min(size or len(training), chunk or len(training)) // processes.size
        validate = _validator(model, loss, metrics, held_out, max(at_once, 1))
        record.save()
        bar = stack.enter_context(Progress(now - first, steps, progress and processes.rank == 0))

        for step in range(now, last):
            if patience and processes.announce(record.reports_since_best >= patience):
                bar.say(f"Stopped early, since the last {patience} reports were no better.")
                break
            with _naming_the_step(step):
                batch = training.batch(size, step, seed)
                batch = prepare(batch, step, rng) if prepare else batch
                processes.send_weights(model)  # each time, so that machines cannot drift apart
                if step == now:
                    require_shareable(model, batch, processes)

                split = Split(model, loss, metrics, batch, chunk, processes)
                for part in split:  # the whole batch, unless there are chunks or other processes
                    with steady_weights():
                        y, cache = model.forward(*part.inputs, **part.options)
                    dy = split.loss_gradient(y)
                    _, grads = model.backward(dy, cache, input_grad=False)
                    split.add(grads)
                    del y, cache, dy  # before the next pass needs the memory
                figures, grads = split.total()
                if processes.rank > 0:
                    continue
                record.unreported.append(_finite(figures))
                grads = add_tied(grads, ties)
                grads = {own: grads[name] for own, name in names.items()}
                optimizer.step(grads if clip_norm is None else optimizer.clip(grads, clip_norm))

                if step + 1 == last:
                    _require_finite_weights(model)
                if (step + 1 - first) % report_every == 0 or step + 1 == last:
                    bar.show(row := record.report(_finite(validate())))
                    if on_report:
                        on_report(row)
                record.save(only_if_due=True)
                bar.step()

        record.save()
        record.restore_best()
        processes.send_weights(model)
        return processes.announce(record.history)


def _pair(validation: Any) -> tuple[Inputs, Array]:
    if not isinstance(validation, tuple | list) or len(validation) != 2:
        raise InputError(
            "Expected validation=(inputs, targets), or for several inputs ((x1, x2), targets)."
        )
    return validation[0], validation[1]


def _require_options(
    resume: bool, checkpoint: PathLike | None, patience: int | None, has_score: bool
) -> None:
    if resume and checkpoint is None:
        raise InputError("resume=True needs the checkpoint to resume: checkpoint='run.npz'.")
    if patience is not None:
        expect.counts(patience=patience)
        if not has_score:
            raise InputError("patience needs validation data, or a function as keep_best.")


def _validator(
    model: Layer, loss: Loss, metrics: Metrics, held_out: Cases | None, at_once: int
) -> Callable[[], Figures]:
    """It takes no more cases at once than a step does, so it needs no more memory."""
    if held_out is None:
        return dict
    if not terms(loss, held_out.all.targets):
        raise InputError("Every validation label is ops.IGNORE, so there is nothing to score.")
    # Data that does not suit the model is refused now, and not an epoch later.
    evaluate(model, loss, metrics, held_out.all.rows(slice(2)), at_once)
    return functools.partial(evaluate, model, loss, metrics, held_out.all, at_once)


def _names_in(model: Layer, optimizer: Optimizer) -> dict[str, str]:
    """The model's name for each array that the optimiser trains, which may be one layer's."""
    ties, own_ties = find_ties(model.params), find_ties(optimizer.params)
    names = {id(w): name for name, w in model.params.items() if name not in ties}
    trained = {own: w for own, w in optimizer.params.items() if own not in own_ties}
    for own, w in trained.items():
        if id(w) not in names:
            raise InputError(
                f"The optimiser trains a {own!r} that is not one of this model's parameters, or is"
                " only the transpose of one. Make a new optimiser for this model."
            )
    return {own: names[id(w)] for own, w in trained.items()}


def _batch_size(wanted: Any, cases: int, optimizer: Optimizer) -> int | None:
    """None stands for every case, in order."""
    if wanted is None:
        wanted = "all" if isinstance(optimizer, RProp) else BATCH_SIZE
    if wanted == "all":
        return None
    expect.counts(batch_size=wanted)
    return min(int(wanted), cases)


def _length(epochs: Any, steps: Any, epoch: int) -> int:
    if (epochs is None) == (steps is None):
        raise InputError("Give the run's length in steps or in epochs, and not both.")
    expect.counts(**{"steps": steps} if epochs is None else {"epochs": epochs})
    return int(steps or epochs * epoch)


def _require_steps_left(optimizer: Optimizer, now: int, last: int) -> None:
    if now > last:
        raise InputError(f"The checkpoint is at step {now}, past this run's last step, {last}.")
    if now < last and callable(rate := optimizer.lr) and not any(map(rate, range(now, last))):
        raise InputError(
            f"The optimiser's schedule gives a learning rate of 0 from step {now} on, so nothing"
            " would be learnt. Make a new optimiser, or a longer schedule."
        )


@contextmanager
def _naming_the_step(step: int) -> Iterator[None]:
    try:
        yield
    except DivergedError as error:
        raise DivergedError(f"Training stopped at step {step + 1}. {error}") from error
    except np.linalg.LinAlgError as error:  # what SOAP makes of a gradient that has overflowed
        raise DivergedError(f"Training stopped at step {step + 1}: {error}. {ADVICE}") from error


def _finite(figures: Figures) -> Figures:
    """The library's losses check this themselves, but a user's need not."""
    if not math.isfinite(loss := figures.get("loss", 0)):
        raise DivergedError(f"The loss is {loss}, not a finite number. {ADVICE}")
    return figures


def _require_finite_weights(model: Layer) -> None:
    for name, array in arrays_of(model).items():
        if not np.isfinite(to_host(array)).all():
            raise DivergedError(f"{name} holds NaN or infinity. {ADVICE}")
