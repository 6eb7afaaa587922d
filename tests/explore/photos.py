"""Photographs of a handwritten figure, made up: paper, desk, lighting, lens and sensor."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

WIDTH, HEIGHT = 800, 600
TURN = np.linspace(0, 2 * np.pi, 40)
FIGURES = {  # strokes through points (x, y) in the unit square
    "7": [[(0.15, 0.05), (0.85, 0), (0.4, 1)], [(0.35, 0.5), (0.85, 0.5)]],
    "0": [list(zip(0.5 + 0.33 * np.sin(TURN), 0.5 - 0.5 * np.cos(TURN), strict=True))],
    "4": [[(0.4, 0), (0.1, 0.6), (0.9, 0.6)], [(0.68, 0.2), (0.65, 1)]],
    "5": [  # its bar is a mark of its own
        [(0.3, 0.05), (0.25, 0.45), (0.6, 0.42), (0.78, 0.65), (0.65, 0.93), (0.2, 1)],
        [(0.45, 0.02), (0.85, 0)],
    ],
}
PEN, PENCIL, MARKER = ((25, 35, 110), 4), ((140, 140, 145), 3), ((20, 20, 20), 20)


def page(figure, pen=PEN, size=260, ruled=False, specks=(), colour=(238, 236, 228)):
    sheet = Image.new("RGB", (WIDTH, HEIGHT), colour)
    draw = ImageDraw.Draw(sheet)
    for y in range(20, HEIGHT, 42) if ruled else ():
        draw.line([(0, y), (WIDTH, y)], (170, 195, 220), 2)
    for stroke in FIGURES[figure] if figure else ():
        points = [(380 + size * (x - 0.5), 290 + size * (y - 0.5)) for x, y in stroke]
        draw.line(points, *pen, joint="curve")
    for x, y, radius in specks:
        draw.ellipse([x - radius, y - radius, x + radius, y + radius], (15, 12, 10))
    return sheet


def clouds(rng, rows, columns):
    coarse = Image.fromarray(rng.normal(size=(rows, columns)).astype("f"))
    return np.asarray(coarse.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC))[:, :, None]


def on_desk(sheet, rng, colour=(120, 78, 45), grain=0.12, scale=0.7, turn=8, shift=(0, 0)):
    wood = np.array(colour) * (1 + grain * clouds(rng, 110, 5) + grain / 2 * clouds(rng, 6, 6))
    desk = Image.fromarray(wood.clip(0, 255).astype(np.uint8))
    small = sheet.convert("RGBA").resize((int(WIDTH * scale), int(HEIGHT * scale)))
    slanted = (1, 0.06, -15, 0, 1.1, -10, 0, 0.0002)
    small = small.transform(small.size, Image.Transform.PERSPECTIVE, slanted, Image.BICUBIC)
    small = small.rotate(turn, Image.Resampling.BICUBIC, expand=True)
    x, y = (WIDTH - small.width) // 2 + shift[0], (HEIGHT - small.height) // 2 + shift[1]
    shadow = small.getchannel("A").filter(ImageFilter.GaussianBlur(3)).point(lambda a: a // 2)
    desk.paste((0, 0, 0), (x + 4, y + 5), shadow)
    desk.paste(small, (x, y), small)
    return desk


def photograph(scene, rng, lamp=None, shadow=False):
    y, x = np.mgrid[:HEIGHT, :WIDTH][..., None] / WIDTH
    light = 0.95 - 0.35 * ((x - 0.5) ** 2 + (y - 0.37) ** 2)
    if lamp:  # warm, and falling to a fifth across the page
        distance = np.hypot(x - lamp[0], y - lamp[1])
        light = (0.15 + 0.95 / (1 + (distance / 0.45) ** 2) ** 1.5) * [1, 0.88, 0.66]
    if shadow:  # of the hand that holds the camera
        light = light * (1 - 0.45 / (1 + np.exp((np.hypot(x - 0.7, y - 0.75) - 0.42) / 0.015)))
    seen = np.asarray(scene.filter(ImageFilter.GaussianBlur(0.8))) * light
    seen = seen * (1 + 0.01 * clouds(rng, 40, 50)) + rng.normal(0, 4, seen.shape)
    return Image.fromarray(seen.clip(0, 255).astype(np.uint8))


SPECKS = [(60, 70, 4), (730, 520, 2)]
SCENES = {
    "plain": lambda f, rng: photograph(page(f), rng),
    "speck": lambda f, rng: page(f, specks=SPECKS[:1], colour="white"),
    "pencil and specks": lambda f, rng: photograph(page(f, PENCIL, specks=SPECKS), rng),
    "lamp": lambda f, rng: photograph(page(f), rng, lamp=(0.1, 0.1)),
    "lamp above, pencil": lambda f, rng: photograph(page(f, PENCIL), rng, lamp=(0.5, 0.35)),
    "shadow": lambda f, rng: photograph(page(f), rng, shadow=True),
    "ruled": lambda f, rng: photograph(page(f, ruled=True), rng),
    "wooden desk": lambda f, rng: photograph(on_desk(page(f), rng, turn=3), rng),
    "black desk": lambda f, rng: photograph(
        on_desk(page(f, MARKER), rng, (30, 30, 34), 0, 0.6, 0), rng
    ),
    "white desk": lambda f, rng: photograph(
        on_desk(page(f), rng, (215, 215, 215), 0.01, turn=-3), rng
    ),
    "small note": lambda f, rng: photograph(
        on_desk(page(f, MARKER, 400, colour=(250, 235, 110)), rng, (150, 150, 160), 0.02, 0.3, 2),
        rng,
    ),
    "corner of a desk": lambda f, rng: photograph(
        on_desk(page(f), rng, scale=1.0, turn=4, shift=(120, 70)), rng
    ),
    "everything": lambda f, rng: photograph(
        on_desk(page(f, ruled=True, specks=SPECKS), rng, scale=0.8, turn=-4), rng, lamp=(0.8, 0.1)
    ),
    "chalk": lambda f, rng: photograph(page(f, ((230, 230, 225), 12), colour=(40, 70, 55)), rng),
}
