import pytest


@pytest.fixture(autouse=True)
def no_search_for_edits(request, monkeypatch):
    """The search takes seconds for each failure. Only the tests of students' code look at it."""
    if request.path.parent.name != "student":
        monkeypatch.setattr("scratchnet.gradcheck.student.lines.search.SEARCH", 0)
