"""Whose files are whose."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scratchnet.course.grading.downloads import collect
from scratchnet.course.grading.entries import Entry
from scratchnet.course.grading.systems import canvas
from scratchnet.errors import InputError
from tests.course.grading.exports import RELU, SCALE, notebook, write, zipped

METADATA = """\
submission_31:
  :submitters:
  - {":name": Ana Alder, ":sid": 007, ":email": ana@example.invalid}
  - :name: Bo Birch
    :sid:
    :email: bo@example.invalid
  :created_at: !ruby/object:ActiveSupport::TimeWithZone
    utc: 2026-10-01 10:00:00 Z
submission_32:
  :submitters:
  - :name: Cy Cedar
    :sid: '9'
"""
BB = "HW_3_{}_poging_2026-10-0{}-10-52-33"

SYSTEMS = {
    "Canvas": (
        {
            "alderana_101_7001_hw.py": RELU,
            "alderana_101_7002_2026_10_notes.pdf": "",
            "alderana_LATE_102_7003_hw-1.py": RELU,
            "de_görse_103_text.html": "",
            "team_2_104_7004_hw.zip": "",
            "LATE_anon_qX3a9_7005_hw.py": RELU,
        },
        {
            "101": ["2026_10_notes.pdf", "hw.py"],
            "102": ["hw-1.py"],
            "103": ["text.html"],
            "104": ["hw.zip"],
            "anon_qX3a9": ["hw.py"],
        },
    ),
    "Moodle": (
        {
            "Ana Alder_51_assignsubmission_file_/code/hw.py": RELU,
            "Ana Alder_51_assignsubmission_onlinetext_/onlinetext.html": "",
            "Ana Alder_52_assignsubmission_file/a_1_2_b.py": RELU,
            "Zoë Birch, Jr._53_assignsubmission_file_my_hw.py": RELU,
        },
        {"51": ["code/hw.py", "onlinetext.html"], "52": ["a_1_2_b.py"], "53": ["my_hw.py"]},
    ),
    "Blackboard": (
        {
            BB.format("a_alder", 1) + ".txt": "Naam: Ana Alder (a_alder)\r\n",
            BB.format("a_alder", 1) + "_old.py": RELU,
            BB.format("a_alder", 2) + ".txt": "Naam: Ana Alder (a_alder)\r\n",
            BB.format("a_alder", 2) + "_new.py": RELU,
            BB.format("b_alder", 1) + "_hw.py": RELU,
        },
        {"a_alder": ["new.py", "receipt.txt"], "b_alder": ["hw.py"]},
    ),
    "Gradescope": (
        {
            "submission_metadata.yml": METADATA,
            "submission_31/hw.py": RELU,
            "32/a/hw.py": RELU,
            "submission_33/hw.py": RELU,
        },
        {
            "007": ["hw.py"],
            "bo@example.invalid": ["hw.py"],
            "9": ["a/hw.py"],
            "submission_33": ["hw.py"],
        },
    ),
    "": (
        {
            "ana.py": RELU,
            "ana.ipynb": notebook(RELU),
            "bo/hw.py": RELU,
            "bo/pyvenv.cfg": "",
            "bo/lib/python3/module.py": "",
            "bo/.git/hook.py": "",
            "cy.py.txt": RELU,
            "di.zip": "",
        },
        {"ana": ["ana.ipynb", "ana.py"], "bo": ["hw.py"], "cy": ["cy.py.txt"], "di": ["di.zip"]},
    ),
}

PACKINGS = {
    "folder": lambda files: {f"class/{name}": data for name, data in files.items()},
    "zip": lambda files: {"class.zip": zipped(files)},
    "folders around": lambda files: {f"class/a/b/{name}": data for name, data in files.items()},
    "zipped on a Mac": lambda files: {
        "class.zip": zipped(
            {f"{top}/{n}": d for n, d in files.items() for top in ("a", "__MACOSX")}
        )
    },
    "zipped on Windows": lambda files: {
        "class.zip": zipped({f"a/{name}".replace("/", "\\"): data for name, data in files.items()})
    },
    "zip in a folder": lambda files: {"class/download.zip": zipped(files)},
    "zip in a zip": lambda files: {"class.zip": zipped({"a/download.zip": zipped(files)})},
}


def collected(folder, files, **options):
    return collect(write(folder / "class", files), **options)


def owners(download):
    return {
        s.id: sorted("/".join(e.parts) for e in s.entries if not e.is_folder)
        for s in download.submissions
    }


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("system", SYSTEMS)
def test_files_are_grouped_by_the_systems_id(tmp_path, system, packing):
    files, expected = SYSTEMS[system]
    download = collect(next(write(tmp_path, PACKINGS[packing](files)).iterdir()))
    assert (download.system, owners(download)) == (system, expected)


def test_the_late_flag_is_kept(tmp_path):
    download = collected(tmp_path, SYSTEMS["Canvas"][0])
    assert {s.id for s in download.submissions if s.late} == {"102", "anon_qX3a9"}


def test_a_zip_may_hold_utf8_names_without_saying_so(tmp_path):
    data = zipped({"gXXrse_1_2_hw.py": RELU}).replace(b"gXXrse", "görse".encode())
    [submission] = collect(write(tmp_path, {"a.zip": data}) / "a.zip").submissions
    assert submission.student == "görse"


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    name=st.from_regex(r"[a-zé][a-zé_]{0,6}(_[0-9])?", fullmatch=True),
    late=st.sampled_from(["", "_LATE"]),
    file=st.from_regex(r"([0-9]{1,4}_){0,3}[a-z _()]{1,6}\.py", fullmatch=True),
)
def test_any_canvas_name_is_read_back(name, late, file):
    path = f"{name}{late}_90001_7000001_{file}"
    [found] = canvas([Entry(path, (path,))], {"90001"})
    assert (found.id, found.late, found.entries[0].name) == ("90001", bool(late), file)


@pytest.mark.parametrize(
    "names",
    [["hw_3_1_ana", "hw_3_1_bo"], ["ana_2026_10_hw", "bo_2026_11_hw"], ["ana_1_2_hw", "bo"]],
)
def test_names_that_only_look_like_canvas_do_not_merge_or_lose_students(tmp_path, names):
    assert list(owners(collected(tmp_path, {f"{name}.py": RELU for name in names}))) == names


def test_hidden_names_lose_no_student(tmp_path):
    files = {". Ana_1_assignsubmission_file/a.py": "", "Bo_2_assignsubmission_file/.DS_Store": ""}
    download = collect(write(tmp_path, {"a.zip": zipped(files)}) / "a.zip")
    assert owners(download) == {"1": ["a.py"], "2": []}


def test_a_folder_called_submissions_is_not_a_student(tmp_path):
    files = {"HW 3 submissions/ana.py": RELU, "HW 3 submissions/bo.py": ""}
    assert list(owners(collected(tmp_path, files))) == ["ana", "bo"]


def test_every_file_is_somebodys_or_is_listed(tmp_path):
    files = SYSTEMS["Blackboard"][0] | {"index.html": "", "emailed.py": RELU, "../up.py": RELU}
    download = collect(write(tmp_path, {"a.zip": zipped(files)}) / "a.zip")
    owned = [name for submission in download.submissions for name in submission.files]
    assert sorted(owned + download.ignored) == sorted(files)
    assert len(download.warnings) == 4


def test_a_last_attempt_without_the_code_needs_a_person(tmp_path):
    files = {BB.format("ana", 1) + "_hw.py": RELU, BB.format("ana", 2) + "_report.pdf": ""}
    assert "an earlier one does" in collected(tmp_path, files).submissions[0].review[0]


def test_github_classroom_gives_user_names(tmp_path):
    files = {f"hw-3-submissions/hw-3-user-{k}/hw.py": RELU for k in "ab"}
    assert list(owners(collected(tmp_path, files))) == ["user-a", "user-b"]


@pytest.mark.parametrize(
    "files",
    [
        {"ana/hw.py": RELU},
        {"ana/code/hw.py": RELU},
        {"ana/relu.py": RELU, "ana/scale.py": SCALE},
        {"ana/hw.py": RELU, "ana/hw (1).py": RELU, "ana/hw.ipynb": notebook(RELU)},
        {"ana/scratchnet-workspace.json": "", "ana/backups/a.py": RELU, "ana/b/a.py": RELU},
    ],
)
def test_a_class_of_one_is_not_split(tmp_path, files):
    assert list(owners(collected(tmp_path, files))) == ["ana"]


def test_the_teachers_own_files_and_earlier_results_are_not_students(tmp_path):
    results = {f"grades/{name}": "" for name in ("grades.json", "report.html", "feedback/ana.txt")}
    files = {"ana.py": RELU, "solution.py": RELU} | results
    download = collected(tmp_path, files, skip=[tmp_path / "class/solution.py"])
    assert (list(owners(download)), download.ignored) == (["ana"], [])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"class.zip": "not a zip"}, "is damaged"),
        ({"class.py": RELU}, "use scratchnet check"),
        ({"class/notes.txt": ""}, "Found no .py file"),
        ({"class/submission_metadata.yml": "[", "class/1/a.py": ""}, "not a list of submissions"),
    ],
)
def test_a_download_that_cannot_be_used_is_refused(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        collect(next(write(tmp_path, files).iterdir()))
