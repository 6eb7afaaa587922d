"""Earlier answers, for a lesson that runs on the student's own functions."""

from collections.abc import Callable
from typing import Any

from scratchnet.course.catalogue import exercise_named
from scratchnet.course.progress import Progress
from scratchnet.course.workspace import Workspace
from scratchnet.errors import InputError
from scratchnet.gradcheck.student.source import read_pieces


def passed_functions(name: str) -> tuple[Callable[..., Any], ...]:
    """An exercise's functions, in order: the student's if they pass, or else the solution's.

    Prints whose they are.
    """
    exercise = exercise_named(name)
    code, filename = exercise.solution, f"the solution of {name}"
    try:
        workspace = Workspace.find()
    except InputError:
        whose = "the course's, since no workspace could be opened here"
    else:
        whose = "the course's, since yours does not pass yet"
        if Progress(workspace).verdict(exercise) == "pass":
            path = workspace.path(exercise)
            code, filename, whose = read_pieces(path)[0].code, str(path), "yours"
    namespace: dict[str, Any] = {"__name__": f"your_{name}"}
    exec(compile(code, filename, "exec", dont_inherit=True), namespace)
    print(f"{name}: {whose}")
    return tuple(namespace[function] for stage in exercise.stages for function in stage.functions)
