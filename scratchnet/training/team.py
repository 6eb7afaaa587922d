"""Sharing each batch among the processes that `mpiexec` started.

The leader, process 0, runs the ordinary training loop and alone touches the run's folder. At each
step it sends out the weights, every process finds the gradient of its share of the batch, and the
leader gets their weighted mean. Only arrays and JSON travel, never pickles.
"""

import json
import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from scratchnet.backend import Array, array_module, backend_of, choose_gpu, to_backend, to_host
from scratchnet.errors import BackendError, InputError, ScratchnetError
from scratchnet.fast.threads import thread_count
from scratchnet.layers.base import Grads
from scratchnet.training.job import Job


class Team:
    """A team of one."""

    rank, size = 0, 1

    @contextmanager
    def at_work(self) -> Iterator[None]:
        """Surrounds all that the processes do together."""
        yield

    def announce(self, message: Any = None) -> Any:
        """Every process gets the leader's message."""
        return message

    def gradient(self, job: Job, step: int) -> tuple[dict[str, float], Grads]:
        """On the leader, the figures and the gradient of the whole batch."""
        return job.gradient(step)

    def check_shares(self, job: Job) -> None:
        if job.batch // self.size < job.smallest_share:
            raise InputError(
                f"A batch of {job.batch} cases can be shared among at most"
                f" {job.batch // job.smallest_share} processes, got {self.size}."
            )


class MPITeam(Team):
    """All the processes of this MPI job."""

    def __init__(self) -> None:
        try:
            from mpi4py import MPI
        except (ImportError, RuntimeError) as error:
            raise BackendError(
                "Training under mpiexec needs mpi4py and an MPI library. In your clone, run:"
                ' pip install -e ".[mpi]"'
            ) from error
        self.world, self.machine = MPI.COMM_WORLD, MPI.COMM_WORLD.Split_type(MPI.COMM_TYPE_SHARED)
        self.rank, self.size = self.world.rank, self.world.size
        if self.size == 1:
            raise BackendError(
                "mpiexec started several processes, but mpi4py sees only one, so the two belong"
                " to different MPI libraries. Use the mpiexec of the library that mpi4py loads."
            )

    @contextmanager
    def at_work(self) -> Iterator[None]:
        """A machine's cores and GPUs are dealt out, and a process that fails ends them all."""
        try:
            choose_gpu(self.machine.rank)
            cores = max((os.cpu_count() or 1) // self.machine.size, 1)
            with threadpool_limits(min(cores, thread_count())):
                yield
        except KeyboardInterrupt as interrupt:
            self._abort(130, f"interrupted. {interrupt}")
        except (ScratchnetError, OSError, MemoryError) as error:
            self._abort(2, f"error: {error}")
        except BaseException:
            self._abort(1, traceback.format_exc())

    def announce(self, message: Any = None) -> Any:
        text = bytearray(json.dumps(message).encode())
        length = np.array([len(text)])
        self.world.Bcast(length)
        text = text if self.rank == 0 else bytearray(int(length[0]))
        self.world.Bcast(text)
        return json.loads(text)

    def gradient(self, job: Job, step: int) -> tuple[dict[str, float], Grads]:
        # Sending the weights each time keeps unlike machines from drifting apart by rounding.
        params, state = list(job.model.params.values()), list(job.model.state.values())
        weights = _join(params + state)
        self.world.Bcast(weights)
        _fill(params + state, weights)

        start, stop = (k * job.batch // self.size for k in (self.rank, self.rank + 1))
        figures, grads = job.gradient(step, slice(start, stop))
        # `state` holds batch norm's running statistics. What never changes there comes back
        # exactly, since the mean is taken in float64.
        arrays = [*grads.values(), *state]
        mine = np.concatenate([list(figures.values()), _join(arrays)]) * (stop - start)
        total = np.zeros_like(mine)
        self.world.Reduce(mine, total)
        if self.rank == 0:
            means, values = np.split(total / job.batch, [len(figures)])
            figures = dict(zip(figures, means.tolist(), strict=True))
            _fill(arrays, values)
        return figures, grads

    def _abort(self, status: int, message: str) -> None:
        print(f"scratchnet, process {self.rank}: {message}", file=sys.stderr, flush=True)
        self.world.Abort(status)


def launched_team() -> Team:
    """The processes that were started together with this one."""
    sizes = (os.environ.get(name, "1") for name in ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE"))
    return Team() if set(sizes) == {"1"} else MPITeam()


def _join(arrays: Sequence[Array]) -> np.ndarray:
    return to_host(array_module(arrays[0]).concatenate([array.ravel() for array in arrays]))


def _fill(arrays: Sequence[Array], values: np.ndarray) -> None:
    source, start = to_backend(values, backend_of(arrays[0])), 0
    for array in arrays:
        array[...] = source[start : start + array.size].reshape(array.shape)
        start += array.size
