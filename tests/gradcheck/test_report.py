"""How a report is shown."""

import subprocess
import sys

import numpy as np
import pytest

from scratchnet.errors import InputError
from scratchnet.gradcheck import Finding, Report, check_gradients


def test_the_figure_marks_the_wrong_entries():
    x = np.array([[1.0, -2, 3], [-4, 5, 6]])
    report = check_gradients(lambda x: (abs(x), None), lambda dy, _: dy, (x,))
    (marks,) = [c for axes in report.plot().axes if axes.images for c in axes.collections]
    assert marks.get_offsets().tolist() == [[1, 0], [0, 1]]
    with pytest.raises(InputError, match="'x'"):
        report.plot("w")


def test_messages_stay_text():
    report = Report("<b>", "fail", diagnosis=[Finding("error", "<script>\x1b[2J")])
    assert "<script>" not in report._repr_html_()
    assert "&lt;script&gt;" in report._repr_html_()
    assert "\x1b" not in str(report)


def test_importing_the_checker_does_not_load_matplotlib():
    code = "import sys, scratchnet.gradcheck.student; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
