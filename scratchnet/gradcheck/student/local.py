"""A student's process without the process, for code that the user runs anyway: their own."""

import io
import os
import sys
from contextlib import ExitStack, chdir, redirect_stderr, redirect_stdout
from typing import Any, Self

from scratchnet.gradcheck.randomness import seeded
from scratchnet.gradcheck.student import wire
from scratchnet.gradcheck.student.process import StudentProcess
from scratchnet.gradcheck.student.program import Printed, Program


class LocalProcess(StudentProcess):
    """Serves the same requests through the same encoding, but here, with no limit or protection."""

    def __init__(
        self, path: str | os.PathLike[str], *details: Any, namespace: dict[str, Any] | None = None
    ) -> None:
        """With a `namespace`, nothing is loaded, and `path` is only what to call it."""
        super().__init__(path, *details)
        self._namespace = namespace

    def __enter__(self) -> Self:
        self.program, self._printed = Program(), Printed(io.BytesIO(), "utf-8")
        with ExitStack() as stack:
            # Loading changes these.
            for name in "path", "meta_path", "argv":
                stack.callback(setattr, sys, name, list(getattr(sys, name)))
            stack.callback(setattr, sys, "stdin", sys.stdin)
            sys.stdin = io.StringIO()
            stack.callback(lambda: self.program.loader.close() if self.program.loader else None)
            self._begin(stack)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def running(self) -> bool:
        return True

    def renew(self, program: bool = False) -> None:
        pass

    def request(self, method: str, *args: Any) -> Any:
        given = wire.read(io.BytesIO(wire.encode(args)), lambda h: self.program.kept[h.number])
        with redirect_stdout(self._printed), redirect_stderr(self._printed):
            reply = self.program.serve(getattr(self.program, method), given)
        self.printed = self._printed.text
        return self._outcome(*wire.read(io.BytesIO(wire.encode(reply, self.program.keep))))

    def _begin(self, stack: ExitStack) -> None:
        """Load the code. What is put on `stack` is undone when the process ends."""
        if self._namespace is not None:
            self.program.adopt(self._namespace)
            return self._learn(self.request("contents"))
        with chdir(self.path.parent), seeded():  # loading seeds the global generators
            self._load(self.path, self.root)
