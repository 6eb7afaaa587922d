"""The main loop of a student's process: set the limits, then answer requests until told to stop."""

import faulthandler
import io
import math
import os
import sys
import threading
import time
import traceback
from contextlib import suppress
from typing import Any

from scratchnet.backend import get_backend
from scratchnet.gradcheck.student import wire
from scratchnet.gradcheck.student.program import Program

PRINTED_CHARACTERS = 1000
FILE_BYTES = 100 * 2**20


class Printed(io.TextIOWrapper):
    """Keeps the beginning of what the student prints, and drops the rest."""

    text = ""

    def write(self, text: str) -> int:
        if len(self.text) < PRINTED_CHARACTERS:
            self.text += text[: PRINTED_CHARACTERS - len(self.text)]
        return len(text)


class Server:
    def __init__(self) -> None:
        # The pipes move out of the student's way, so that no print or read can touch them.
        self.requests, self.replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        nothing = os.open(os.devnull, os.O_RDWR)
        for descriptor in 0, 1, 2:
            os.dup2(nothing, descriptor)
        self.printed = sys.stdout = sys.stderr = Printed(os.fdopen(nothing, "wb"), "utf-8")
        self.program = Program()
        self.deadline = math.inf
        self.replying = threading.Lock()

    def serve(self) -> None:
        threading.Thread(target=self.watch, daemon=True).start()
        while True:
            request, args, seconds = wire.read(self.requests, lambda h: self.program.kept[h.number])
            self.deadline = time.monotonic() + seconds
            # `watch` cannot interrupt a loop inside C. If the checker is gone too, this ends it.
            faulthandler.dump_traceback_later(max(seconds, 0) + 10, exit=True, file=2)
            try:
                self.reply("ok", getattr(self.program, request)(*args))
            except BaseException as error:
                status = "missing" if isinstance(error, NotImplementedError) else "error"
                self.reply(status, self.program.explain(error))

    def reply(self, status: str, value: Any) -> None:
        message = wire.encode([status, value, self.printed.text], self.program.keep)
        with self.replying:
            self.deadline = math.inf
            faulthandler.cancel_dump_traceback_later()
            self.replies.write(message)
            self.replies.flush()

    def watch(self) -> None:
        """When time is up, say where the code is stuck. This also ends an orphaned process."""
        while time.monotonic() < self.deadline:
            time.sleep(0.05)
        try:
            frames = traceback.extract_stack(
                sys._current_frames()[threading.main_thread().ident or 0]
            )
            self.reply("timeout", self.program.locate("it was still here.", frames))
        finally:
            os._exit(1)


def set_limits(megabytes: int) -> None:
    """Linux enforces all of these, macOS all but memory, and Windows none."""
    if sys.platform != "win32":
        import resource

        for limit, value in (
            (resource.RLIMIT_DATA, megabytes * 2**20),
            (resource.RLIMIT_FSIZE, FILE_BYTES),
            (resource.RLIMIT_CORE, 0),
        ):
            with suppress(ValueError, OSError):  # there is a lower limit already
                resource.setrlimit(limit, (value, value))


def main() -> None:
    if get_backend() == "numpy":  # CUDA reserves far more address space than it uses
        set_limits(int(sys.argv[1]))
    try:
        Server().serve()
    finally:
        os._exit(0)  # without waiting for the student's threads or exit handlers
