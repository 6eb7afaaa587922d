"""A student's process without the process, so that hundreds of answers can be checked quickly."""

import io
import sys

from scratchnet.gradcheck.student import StudentError, StudentProcess, wire
from scratchnet.gradcheck.student.process import Signature
from scratchnet.gradcheck.student.program import Program


class InlineProcess(StudentProcess):
    """Serves the same requests through the same encoding, but here, and with no limits."""

    def __enter__(self):
        self.before = sys.path[:], sys.argv
        self.program = Program()
        try:
            loaded = self.request("load", str(self.path))
        except StudentError:
            self.__exit__()
            raise
        self.functions = {name: Signature(**f) for name, f in loaded["functions"].items()}
        return self

    def __exit__(self, *_):
        sys.path[:], sys.argv = self.before

    def renew(self):
        pass

    def request(self, method, *args):
        args = wire.read(io.BytesIO(wire.encode(args)), lambda h: self.program.kept[h.number])
        try:
            result = getattr(self.program, method)(*args)
        except Exception as error:
            verdict = "missing" if isinstance(error, NotImplementedError) else "error"
            raise StudentError(self.program.explain(error), verdict) from error
        return wire.read(io.BytesIO(wire.encode(result, self.program.keep)))

    running = True
