"""Students who are graded side by side must not disturb each other."""

import ast
import gc
import time

from scratchnet.course.grading import grade
from scratchnet.gradcheck import Report
from scratchnet.gradcheck.student import FileReport


def test_code_that_is_parsed_in_two_threads_at_once_costs_no_mark(tmp_path):
    for name in "ana", "ben", "cy", "di":
        (tmp_path / f"{name}.py").write_text(f"{name} = 1")

    def check(folder, limits):
        for depth in range(1, 12):
            ast.parse(f"x = {'-' * 9 * depth}y\n" * 40)
        return FileReport(str(folder), [Report("relu", "pass")])

    def let_another_thread_run(phase, info):
        time.sleep(0.0005)

    gc.callbacks.append(let_another_thread_run)
    try:
        grades = grade(tmp_path, check, ["relu"], jobs=4)
    finally:
        gc.callbacks.remove(let_another_thread_run)
    assert [row.result.verdict for row in grades.rows] == ["pass"] * 4
