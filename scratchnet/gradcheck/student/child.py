"""The main loop of a student's process: confine it, then answer requests until told to stop."""

import faulthandler
import math
import os
import sys
import threading
import time
import traceback
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from scratchnet.backend import get_backend
from scratchnet.gradcheck.student import wire
from scratchnet.gradcheck.student.confinement import confine
from scratchnet.gradcheck.student.confinement.mirror import Places
from scratchnet.gradcheck.student.program import Printed, Program
from scratchnet.gradcheck.student.standins import close_windows

FILE_BYTES, AUTHORS_FILE_BYTES = 100 * 2**20, 8 * 2**30
NEWS_EVERY = 0.5  # seconds
LEAST_WORK = 0.02  # code that uses a smaller share of a processor is waiting for something


class Server:
    def __init__(self) -> None:
        # The pipes move out of the student's way, so that no print or read can touch them.
        self.requests, self.replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        nothing = os.open(os.devnull, os.O_RDWR)
        for descriptor in 0, 1, 2:
            os.dup2(nothing, descriptor)
        self.printed = sys.stdout = sys.stderr = Printed(os.fdopen(nothing, "wb"), "utf-8")
        self.program = Program()
        self.working_until = math.inf  # processor time
        self.waiting_until = math.inf  # the clock, and only while a request is being served
        self.replying = threading.RLock()
        self.patience = math.inf  # how long the code may do next to nothing
        self.notes: dict[str, str] = {}

    def serve(self) -> None:
        while True:
            message = wire.read(self.requests, lambda handle: self.program.kept[handle.number])
            request, args, allowance, waiting = message
            if allowance is not None:
                self.working_until = time.process_time() + allowance
                # `watch` cannot interrupt a loop inside C, so the system does.
                set_limit("RLIMIT_CPU", math.ceil(time.process_time() + allowance) + 2)
            self.waiting_until = time.monotonic() + waiting
            # This ends a process that is blocked inside C after the checker has gone.
            faulthandler.dump_traceback_later(max(waiting, 0) + 10, exit=True, file=2)
            method = self.confine if request == "confine" else getattr(self.program, request)
            try:
                self.reply(*self.program.serve(method, args))
            except (Exception, KeyboardInterrupt) as error:  # the result may be too large to send
                self.reply("error", asdict(self.program.explain(error)))

    def confine(self, megabytes: int, patience: float, where: list[Any]) -> str:
        """The first request, before any of the student's code runs."""
        places, self.patience = Places(*where), patience
        if get_backend() == "numpy":  # CUDA reserves far more address space than it uses
            set_limit("RLIMIT_DATA", megabytes * 2**20)
        set_limit("RLIMIT_FSIZE", AUTHORS_FILE_BYTES if places.as_author else FILE_BYTES)
        set_limit("RLIMIT_CORE", 0)
        protection, mirror = confine(places)
        self.notes = mirror.search.notes
        close_windows(places.as_author)
        threading.Thread(target=self.watch, daemon=True).start()
        return protection

    def reply(self, status: str, value: Any) -> None:
        with self.replying:
            self.send(status, value)
            self.waiting_until = math.inf

    def send(self, status: str, value: Any) -> None:
        notes = list(self.notes.values())
        message = wire.encode([status, value, self.printed.text, notes], self.program.keep)
        if status != "running":
            faulthandler.cancel_dump_traceback_later()
        self.replies.write(message)
        self.replies.flush()

    def watch(self) -> None:
        """Say where the code is, and end it when its time is up. This also ends an orphan."""
        try:
            status = self.follow()
            self.reply(status, self.whereabouts())
        finally:
            os._exit(1)

    def follow(self) -> str:
        """Returns when the code has been "busy", or has "waited", for too long."""
        news_at = rested_from = time.monotonic()
        worked = time.process_time()
        while time.process_time() < self.working_until:
            time.sleep(0.05)
            now = time.monotonic()
            with self.replying:
                serving = self.waiting_until < math.inf
                if serving and now > news_at + NEWS_EVERY:
                    self.send("running", self.whereabouts())
                    news_at = now
            if not serving or time.process_time() > worked + LEAST_WORK * self.patience:
                rested_from, worked = now, time.process_time()
            if now > min(self.waiting_until, rested_from + self.patience):
                return "waited"
        return "busy"

    def whereabouts(self) -> dict[str, Any]:
        """The student's line that the main thread is at."""
        innermost = sys._current_frames()[threading.main_thread().ident or 0]
        frames = [
            traceback.FrameSummary(frame.f_code.co_filename, line, "", lookup_line=False)
            for frame, line in traceback.walk_stack(innermost)
        ]
        return asdict(self.program.locate(frames[::-1]))


def set_limit(name: str, value: int) -> None:
    """Linux enforces all limits, macOS all but that on memory, and Windows none."""
    if sys.platform != "win32":
        import resource

        limit = getattr(resource, name)
        ceiling = resource.getrlimit(limit)[1] if name == "RLIMIT_CPU" else value  # it is renewed
        with suppress(ValueError, OSError):  # there is a lower limit already
            resource.setrlimit(limit, (value, ceiling))


def main() -> None:
    sys.dont_write_bytecode, sys.breakpointhook = True, lambda *_, **__: None
    try:
        Server().serve()
    finally:
        os._exit(0)  # without waiting for the student's threads or exit handlers
