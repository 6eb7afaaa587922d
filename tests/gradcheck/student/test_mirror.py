"""A program runs as it does for its author: it finds its data and modules, and changes nothing."""

import gzip
import os
import shutil
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image

from scratchnet.gradcheck.student import StudentError, StudentProcess, process
from scratchnet.gradcheck.student.project import project_root

RUN = """
import glob, gzip, os, shutil, sys
from pathlib import Path
import numpy as np
def run(code):
    *statements, last = code.split("; ")
    exec("\\n".join(statements), globals())
    return eval(last)
"""
KAGGLE, DRIVE = "/kaggle/input/digits/", "/content/drive/MyDrive/hw/data/"
WINDOWS = "C:\\Users\\Ana\\Data\\"


def make(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A home folder with the project `hw`. The current folder is `elsewhere`."""
    make(tmp_path, {"hw/src/train.py": RUN, "hw/data/x.csv": "7", "elsewhere/note": ""})
    for name in "HOME", "USERPROFILE":
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.chdir(tmp_path / "elsewhere")
    return tmp_path


@contextmanager
def authors_process(home):
    student = StudentProcess(path := home / "hw/src/train.py", root=project_root(path))
    student.as_author, before = True, contents(home)
    with student:
        yield student
    assert contents(home) == before


def expect(home, steps):
    """Run the steps in order. Returns the notes."""
    with authors_process(home) as student:
        assert {step: student.call("run", step) for step in steps} == steps
    return student.notes


@pytest.mark.parametrize("folder", ["../data/", "data/", KAGGLE, DRIVE, WINDOWS, "..\\data\\"])
def test_every_way_of_reading_finds_the_data(home, folder):
    data = home / "hw/data"
    np.save(data / "x.npy", 7)
    (data / "x.gz").write_bytes(gzip.compress(b"7"))
    Image.new("L", (1, 1), 7).save(data / "x.png")
    readers = [
        "open(D + 'x.csv').read()",
        "Path(D + 'x.csv').read_text()",
        "7 * os.path.isfile(D + 'x.csv') * os.path.getsize(D + 'x.csv')",
        "np.load(D + 'x.npy')",
        "np.loadtxt(D + 'x.csv')",
        "np.genfromtxt(D + 'x.csv')",
        "np.fromfile(D + 'x.csv', sep=' ')[0]",
        "gzip.open(D + 'x.gz').read()",
        "__import__('PIL.Image').Image.open(D + 'x.png').getpixel((0, 0))",
        "round(255 * __import__('matplotlib.pyplot').pyplot.imread(D + 'x.png')[0, 0])",
    ]
    notes = expect(home, {f"D = {folder!r}; int({reader})": 7 for reader in readers})
    assert len(notes) == (folder in (KAGGLE, DRIVE, WINDOWS))
    assert all("x.csv is not there" in note and str(data) in note for note in notes)


@pytest.mark.parametrize(
    ("library", "write", "read"),
    [
        ("pandas", "m.DataFrame([7]).to_csv(P)", "m.read_csv(P).iloc[0, 1]"),
        ("scipy.io", "m.savemat(P, {'a': 7})", "m.loadmat(P)['a'][0, 0]"),
        ("polars", "open(P, 'w').write('a\\n7')", "m.read_csv(P)[0, 0]"),
        ("h5py", "m.File(P, 'w').update(a=7)", "m.File(P)['a'][()]"),
        ("torch", "m.save(7, P)", "m.load(P)"),
        ("cv2", "m.imwrite(P, np.uint8([[7]]))", "m.imread(P, 0)[0, 0]"),
    ],
)
def test_libraries_read_and_write_through_the_mirror(home, library, write, read):
    eval(write, {"m": pytest.importorskip(library), "np": np, "P": str(home / "hw/data/a.png")})
    start = f"m = __import__('importlib').import_module('{library}')"
    steps = {
        f"{start}; P = '{KAGGLE}a.png'; int({read})": 7,
        f"P = r'{home}/hw/data/a.png'; {write.replace('7', '8')}; int({read})": 8,
    }
    expect(home, steps)


def test_folders_are_listed_wherever_the_program_expects_them(home):
    make(home, {"hw/data/train/0/a.txt": "train", "hw/data/test/0/a.txt": "test"})
    steps = {
        "glob.glob('*.py')": ["train.py"],
        "glob.glob('**/*.py', recursive=True)": ["train.py"],
        f"sorted(os.listdir('{DRIVE}'))": ["test", "train", "x.csv"],
        f"[open(p).read() for p in glob.glob('{DRIVE}train/*/*.txt')]": ["train"],
        f"[p.read_text() for p in Path('{KAGGLE}test').rglob('*.txt')]": ["test"],
        "[open(p).read() for p in glob.glob(r'D:\\data\\*.csv')]": ["7"],
        "sum(len(files) for _, _, files in os.walk('/kaggle/input'))": 4,
        f"os.chdir('{DRIVE}train'); open('0/a.txt').read()": "train",
        "os.chdir('/content/drive/MyDrive/Colab Notebooks'); os.listdir()": ["train.py"],
    }
    expect(home, steps)


def test_a_relative_path_starts_from_the_current_folder_and_then_from_the_files(home):
    make(home, {"elsewhere/a": "current", "hw/src/a": "beside", "hw/src/b": "beside"})
    steps = {
        "open('a').read()": "current",
        "open('b').read()": "beside",
        "os.path.exists(os.path.join(os.getcwd(), 'b'))": True,
        "Path(__file__).with_name('a').read_text()": "beside",
    }
    assert expect(home, steps) == []


def test_a_path_may_climb_above_the_top_of_the_disk(home, monkeypatch):
    monkeypatch.chdir(home.anchor)
    expect(home, {"open('../data/x.csv').read()": "7"})


def test_a_question_about_the_projects_own_folder_gets_the_true_answer(home):
    make(home, {"hw/old/weights.txt": "stale"})
    expect(home, {"os.path.exists('weights.txt')": False, "Path('../x.csv').exists()": False})


@pytest.mark.parametrize("landlock", [True, False])
def test_all_can_be_read_but_the_hidden_entries_of_home(home, landlock, monkeypatch):
    if not landlock:
        off = (
            "from scratchnet.gradcheck.student.confinement import landlock as l; l.version = int\n"
        )
        monkeypatch.setattr(process, "PROGRAM", off + process.PROGRAM)
    make(home, {"sets/big.txt": "data", ".keys/key": "secret", "AppData/key": "secret"})
    with authors_process(home) as student:
        for path in "os.path.expanduser('~/sets/big.txt')", f"r'{home}/sets/big.txt'":
            assert student.call("run", f"open({path}).read()") == "data"
        assert student.call("run", "sorted(os.listdir(Path.home()))") == ["elsewhere", "hw", "sets"]
        for path in "Path.home() / '.keys/key'", f"r'{home}/.keys/key'", "'../AppData/key'":
            with pytest.raises(StudentError, match="cannot read hidden files"):
                student.call("run", f"open({path}).read()")


def test_a_project_in_a_hidden_folder_can_read_itself(home):
    make(home, {".work/hw/src/train.py": RUN, ".work/hw/x": "1", ".work/key": "secret"})
    with authors_process(home / ".work") as student:
        assert student.call("run", "open(Path(__file__).parents[1] / 'x').read()") == "1"
        with pytest.raises(StudentError, match="PermissionError"):
            student.call("run", f"open(r'{home}/.work/key').read()")


def test_writes_land_in_scratch_whatever_their_path(home):
    own = (home / "hw/data").as_posix()
    paths = "/kaggle/working/w", f"{DRIVE}w", f"{WINDOWS}w", f"{own}/w", "results/run1/w", "~w"
    steps = {f"np.save({p!r}, {k}); int(np.load({p + '.npy'!r}))": k for k, p in enumerate(paths)}
    steps |= {
        f"print(8, end='', file=open('{own}/x.csv', 'a')); open('{own}/x.csv').read()": "78",
        f"os.makedirs('{own}', exist_ok=True); sorted(os.listdir('{own}'))": ["w.npy", "x.csv"],
        f"os.rename('{own}', '{own}2'); os.path.exists('{own}/x.csv')": False,
        f"open('{own}2/x.csv').read()": "78",
        f"shutil.rmtree(r'{home}/hw/src'); os.path.exists(r'{home}/hw/src/train.py')": False,
    }
    expect(home, steps)


def test_data_can_be_copied_moved_and_unpacked(home):
    shutil.make_archive(home / "hw/data", "zip", home / "hw/data")
    shutil.make_archive(home / "hw/data", "gztar", home / "hw/data")
    steps = {
        "shutil.copy2('data/x.csv', 'a'); open('a').read()": "7",
        f"shutil.copytree('{DRIVE}', 'b'); open('b/x.csv').read()": "7",
        f"shutil.unpack_archive('{KAGGLE}data.zip', '/content/c'); os.listdir('/content/c')": [
            "x.csv"
        ],
        "shutil.unpack_archive('data.tar.gz', 'd'); open('d/x.csv').read()": "7",
        f"open(shutil.copy('{DRIVE}x.csv', '/content/x.csv')).read()": "7",
        "shutil.copy('/content/x.csv', '/content/drive/x.csv'); open('../hw/x.csv').read()": "7",
        "shutil.move('data', 'e'); os.listdir('e')": ["x.csv"],
    }
    expect(home, steps)


def test_a_result_on_kaggle_does_not_replace_the_input_of_that_name(home):
    make(home, {"hw/y.csv": "input"})
    save = "Path('/kaggle/working/y.csv').write_text('result')"
    expect(home, {f"{save}; open('{KAGGLE}y.csv').read()": "input"})


def test_a_project_on_pythonpath_is_still_the_authors_own(home, monkeypatch):
    make(home, {"hw/lib/net.py": "import not_installed\nVALUE = 3"})
    monkeypatch.setenv("PYTHONPATH", str(home / "hw/lib"))
    expect(home, {"import net; net.VALUE": 3})


def test_modules_are_found_where_the_author_finds_them(home):
    places = {"hw/top": "", "elsewhere/here": "", "lib/far": "../../lib", "hw/data/up": DRIVE}
    places["hw/src/requests"] = ""  # which is installed too
    # Only the loader gets past the first line.
    make(home, {f"{module}.py": "import not_installed\nVALUE = 3" for module in places})
    steps = {
        f"sys.path += {[entry] if entry else []}; __import__('{os.path.basename(module)}').VALUE": 3
        for module, entry in places.items()
    }
    expect(home, steps)


def test_windows_and_services_stop_nothing(home):
    steps = {
        "from google.colab import drive, files; drive.mount('/content/drive'); 1": 1,
        "files.upload()['x.csv'].decode()": "7",
        "import kagglehub; open(kagglehub.dataset_download('a/b') + '/x.csv').read()": "7",
        "import tkinter as tk; tk.Canvas(tk.Tk()).pack(side=tk.LEFT); tk.mainloop(); 2": 2,
        "from pylab import *; plot([1]); show(); int(dot(ones(4), ones(4)))": 4,
        "from PIL import Image; Image.new('L', (1, 1)).show(); 5": 5,
        "os.system('cls'); 6": 6,
    }
    expect(home, steps)


def test_opencv_opens_no_window(home):
    pytest.importorskip("cv2")
    expect(home, {"import cv2; cv2.imshow('a', np.ones((2, 2))); cv2.waitKey(0)": -1})


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "I;16", "JPEG"])
def test_imread_reads_as_matplotlibs_does(mode, tmp_path):
    from matplotlib.image import imread

    from scratchnet.gradcheck.student import standins

    picture = Image.fromarray(np.arange(12, dtype=np.uint8).reshape(3, 4) * 20)
    path = tmp_path / ("a.jpg" if mode == "JPEG" else "a.png")
    picture.convert("RGB" if mode == "JPEG" else mode).save(path)
    np.testing.assert_array_equal(standins.imread(path), imread(path), strict=True)


@pytest.mark.skipif(sys.platform == "win32", reason="ordinary users cannot make links")
def test_a_linked_data_folder_is_followed(home):
    make(home, {"sets/big.txt": "data"})
    (home / "hw/linked").symlink_to(home / "sets")
    (home / "hw/loop").symlink_to(home / "hw")
    steps = {
        "(Path(__file__).parents[1] / 'linked/big.txt').resolve().read_text()": "data",
        f"open('{KAGGLE}big.txt').read()": "data",
        "Path('../linked/big.txt').write_text('new')": 3,
    }
    expect(home, steps)
