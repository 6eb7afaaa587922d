import matplotlib
import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays
from matplotlib.backend_bases import MouseEvent
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

import scratchnet
from scratchnet import data, models
from scratchnet.cli.main import main
from scratchnet.data.warp import warp
from scratchnet.errors import InputError
from scratchnet.explore.picture import read_picture
from scratchnet.explore.regions import blurred, connected_parts
from scratchnet.explore.view import Explorer
from tests.explore import photos

INK = np.zeros((300, 420), np.uint8)
INK[40:240, 100:130] = INK[210:240, 100:230] = 255  # an L, off centre
PAPER = Image.fromarray(255 - INK)


def coloured(ink, background):
    return Image.fromarray(np.where(INK[:, :, None], ink, background).astype(np.uint8))


def on_a_card():
    card = Image.new("RGBA", (500, 400))
    card.paste(PAPER, (30, 50))
    return card


def photographed():
    shade = np.linspace(0.8, 1, 420) * (220 - 0.7 * INK) + np.random.default_rng(0).normal(
        0, 4, INK.shape
    )
    return Image.fromarray(shade.astype(np.uint8))


def sideways():
    exif = Image.Exif()
    exif[0x0112] = 6  # as a phone held upright saves it
    return PAPER.rotate(90, expand=True), {"exif": exif}


SAVED = {
    "dark on white.png": lambda: PAPER,
    "blue on yellow.jpg": lambda: coloured((0, 0, 160), (250, 240, 120)),
    "red on green.png": lambda: coloured((200, 0, 0), (0, 102, 0)),
    "black on clear.png": lambda: coloured((0, 0, 0, 255), (0, 0, 0, 0)),
    "white on clear.png": lambda: coloured((255, 255, 255, 255), (255, 255, 255, 0)),
    "palette.png": lambda: (PAPER.convert("P"), {"transparency": 255}),
    "one bit.png": lambda: PAPER.convert("1"),
    "sixteen bits.png": lambda: Image.fromarray(60000 - INK.astype(np.uint16) * 200),
    "cmyk.jpeg": lambda: PAPER.convert("CMYK"),
    "large.jpg": lambda: PAPER.resize((4200, 3000)),
    "tiny.png": lambda: PAPER.resize((42, 30), Image.Resampling.BOX),
    "card.png": on_a_card,
    "photo.jpg": photographed,
    "sideways.jpg": sideways,
}


@pytest.fixture(autouse=True)
def here(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("scratchnet.explore.view.FRAMES", 2)


@pytest.mark.parametrize("name", SAVED)
def test_a_picture_reads_the_same_however_it_was_saved(name):
    made = SAVED[name]()
    picture, options = made if isinstance(made, tuple) else (made, {})
    picture.save(name, **options)
    expected = np.zeros((1, 1, 28, 28))
    expected[..., 4:24, 7:10] = expected[..., 21:24, 7:20] = 1
    assert abs(read_picture(name) - expected).mean() < 0.025


def likeness(a, b):
    return np.corrcoef(*(blurred(image[0, 0], 1).ravel() for image in (a, b)))[0, 1]


@pytest.mark.parametrize(("k", "scene"), list(enumerate(photos.SCENES)))
def test_a_photo_reads_as_the_clean_page_does(k, scene):
    figure, other = (list(photos.FIGURES)[n % 4] for n in (k, k + 1))
    photos.SCENES[scene](figure, np.random.default_rng(k)).save("photo.jpg", quality=80)
    clean = []
    for name in figure, other:
        photos.page(name, photos.MARKER, colour="white").save("clean.png")
        clean.append(read_picture("clean.png"))
    read = read_picture("photo.jpg")
    assert likeness(read, clean[0]) > 0.85 > likeness(read, clean[1])


@pytest.mark.parametrize("figure", "0B7")
def test_a_bold_figure_is_not_taken_for_paper_even_if_blurred_or_cropped(figure):
    font = ImageFont.truetype(f"{matplotlib.get_data_path()}/fonts/ttf/DejaVuSans-Bold.ttf", 200)
    ImageDraw.Draw(ink := Image.new("L", (300, 300))).text((60, 30), figure, 255, font)
    cropped, expected = ink.crop(ink.getbbox()), Image.new("L", (28, 28))
    small = ImageOps.contain(cropped, (20, 20))
    expected.paste(small, ((28 - small.width) // 2, 4))
    # A cropped B fills most of the frame, so nothing tells it from its background.
    for picture in ink, ink.filter(ImageFilter.GaussianBlur(5)), ink if figure == "B" else cropped:
        picture.point(lambda value: 255 - value // 2).save("figure.png")
        assert likeness(read_picture("figure.png"), np.asarray(expected)[None, None]) > 0.95


def test_a_lamp_lit_page_with_nothing_on_it_is_blank():
    photos.SCENES["lamp"]("", np.random.default_rng(0)).save("photo.jpg")
    with pytest.raises(InputError, match="is blank"):
        read_picture("photo.jpg")


@given(arrays(bool, (9, 11)))
def test_connected_parts_are_scipys(mask):
    ndimage = pytest.importorskip("scipy.ndimage")
    np.testing.assert_array_equal(connected_parts(mask), ndimage.label(mask)[0])


def test_sliders_and_clicks_change_the_pictures(backend):
    image, model = data.load("digits").test.images[:1], scratchnet.pretrained("cwnl")
    canvas = FigureCanvasAgg(Figure())
    explorer = Explorer(canvas.figure, model, image)
    explorer.sliders[2].set_val(3)
    x, y = explorer.axes[2].transData.transform((17, 12))
    canvas.callbacks.process(
        "button_press_event", MouseEvent("button_press_event", canvas, x, y, 1)
    )
    _, exact, output, weights = (panel.get_array() for panel in explorer.panels)
    np.testing.assert_array_equal(exact, warp(image, [[0, 1, 3, 0]])[0, 0])
    assert abs(output - exact).mean() < 0.03
    assert np.unravel_index(weights.argmax(), (28, 28)) == (12, 14)  # three pixels to the left


def test_with_no_display_it_saves_an_animation_under_a_new_name(tmp_path, monkeypatch):
    monkeypatch.setattr("matplotlib.pyplot.figure", lambda name: FigureCanvasAgg(Figure()).figure)
    PAPER.save("l.png")
    (tmp_path / "explore.gif").write_text("earlier")
    assert main(["explore", "l.png"]) == 0
    assert (tmp_path / "explore.gif").read_text() == "earlier"
    with Image.open("explore-2.gif") as gif:
        assert gif.n_frames == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("blank.png", "is blank"),
        ("clear.png", "is blank"),
        ("cut.png", "Cannot read cut.png"),
        ("nowhere.png", "No such file"),
        ("huge.png", "Shrink it"),
        ("--model dense.npz", "not a 28 x 28 CWNL"),
        ("--save blank.png", "does not exist yet"),
    ],
)
def test_bad_input_is_named(arguments, message, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("scratchnet.data.pictures.MOST_PIXELS", 200_000)
    Image.new("RGB", (9, 9), "white").save("blank.png")
    Image.new("RGBA", (9, 9)).save("clear.png")
    Image.new("1", (900, 900)).save("huge.png")
    photographed().save("cut.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "cut.png").read_bytes()[:5000])
    scratchnet.save(models.dense_warp(), "dense.npz")
    assert main(["explore", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
