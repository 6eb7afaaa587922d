"""Finding the one figure in a picture: first the page, then its lighting, then the ink on it.

Lengths are in the pixels of a picture whose longer side is `SIDE`.
"""

import numpy as np

from scratchnet.explore.regions import blurred, connected_parts, outline

SIDE = 400

SHARP_EDGE, ANY_EDGE = 0.01, 0.04
"""Changes of colour per pixel, for values in [0, 1]. A gentle, soft one is only lighting."""

FAINTEST = 0.06
"""The least contrast, relative to the paper's brightness, that is more than its grain."""

SMALLEST_SHEET = 0.02  # of the picture
SHEET_SQUARENESS = 0.9  # a sheet has four corners,
SHEET_BARE = 0.82  # and is mostly bare, which a bold 0 or B is not
SMALLEST_FIGURE = 100  # in pixels: less ink than this does not single out a sheet
MARGIN = 3  # along a sheet's edge lie its shadow and the blur of the desk

INK_SHARE = 0.35
"""Of the figure's own contrast. Ruled lines and what shows through the page are fainter."""

STROKE_SHARE, DOT_SHARE = 0.2, 0.02
"""Beside the largest mark, one with this share of its ink is kept anywhere, or if it is near."""


def ink_of(colour: np.ndarray) -> np.ndarray:
    """Colours (3, H, W) in [0, 1] -> how far each pixel of the figure stands out, 0 elsewhere."""
    fine, coarse = (
        np.hypot(*np.gradient(blurred(colour, sigma), axis=(1, 2))).max(axis=0) for sigma in (1, 4)
    )
    sharp = fine > 1.5 * coarse  # more blur flattens a sharp edge, but hardly a shadow's
    regions = connected_parts(fine < np.where(sharp, SHARP_EDGE, ANY_EDGE))
    page, bounds = _page(colour, regions)
    if not page.any() or _is_cropped_to_its_figure(page):
        background = np.median(_frame(colour)[:, ~_frame(page)], axis=-1)[:, None, None]
        return figure_in(abs(colour - background).max(axis=0))

    # Soft edges bound shadows, which come in from the page's rim, and blurred ink, which does not.
    patches = connected_parts(page & (fine < SHARP_EDGE))
    rim = ~_inner(np.pad(outline(page).inside, 1), MARGIN)[1:-1, 1:-1]
    bare = np.isin(patches, patches[rim]) & (patches > 0)
    bare, sizes = bare if bare.any() else page, np.bincount(regions.ravel())
    for _ in range(3):  # lines may cut the page into many regions, which are alike in colour
        contrast = _contrast(colour, bare)
        alike = np.bincount(regions.ravel(), contrast.ravel()) < 2 * FAINTEST * sizes
        bare = bare | (alike[regions] & (regions > 0) & (contrast < FAINTEST) & bounds)
    if blurred(contrast, 1).max() < 1.5 * FAINTEST:  # only a sensor's noise, in a dim corner
        return np.zeros_like(contrast)
    return figure_in(_on_the_page(contrast, _inner(outline(bare).inside, MARGIN)))


def figure_in(ink: np.ndarray) -> np.ndarray:
    """The ink without the paper's grain, fainter lines and stray specks."""
    marks, amounts = _marks(ink, FAINTEST)
    if not amounts.any():
        return np.zeros_like(ink)
    strongest = ink[marks == amounts.argmax()]
    level = np.average(strongest, weights=strongest**3)
    faint = max(INK_SHARE * level, FAINTEST)
    marks, amounts = _marks(ink.clip(0, level), faint)
    kept = amounts >= STROKE_SHARE * amounts.max()
    rows, columns = np.nonzero(kept[marks])
    reach = max(np.ptp(rows), np.ptp(columns)) // 3
    top, left = max(rows.min() - reach, 0), max(columns.min() - reach, 0)
    near = np.unique(marks[top : rows.max() + reach, left : columns.max() + reach])
    kept[near] |= amounts[near] >= DOT_SHARE * amounts.max()
    return np.where(kept[marks], (ink - faint / 2).clip(0, level), 0)


def _page(colour: np.ndarray, regions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The topmost sheet with marks on it, or else the largest region. Also how far it may reach."""
    sizes = np.bincount(regions.ravel())
    sizes[0] = 0
    page, bounds = (regions == sizes.argmax()) & (regions > 0), np.ones(regions.shape, bool)
    for number in np.argsort(-sizes)[: (sizes >= SMALLEST_SHEET * regions.size).sum()]:
        inside, squareness = outline(region := regions == number)
        if squareness > SHEET_SQUARENESS and bounds[region].all():
            marks = connected_parts(_contrast(colour, region) > 3 * FAINTEST)
            marks_on_it = marks[(marks > 0) & _inner(inside, 2 * MARGIN)]
            # A figure that runs over the outline shows it to be a strip between ruled lines.
            enclosed = (~np.isin(marks_on_it, marks[~inside])).sum()
            least = max(SMALLEST_FIGURE, len(marks_on_it) / 2)
            if least < enclosed < (1 - SHEET_BARE) * inside.sum():
                page, bounds = region, inside
    return page, bounds


def _is_cropped_to_its_figure(page: np.ndarray) -> bool:
    """Then what passed for the page is the figure: it touches every side, but little of them."""
    near = blurred(page.astype(np.float32), MARGIN) > 0.1
    every_side = all(side.any() for side in (near[0], near[-1], near[:, 0], near[:, -1]))
    return every_side and bool(_frame(page).mean() < 0.5)


def _frame(image: np.ndarray) -> np.ndarray:
    sides = image[..., 0, :], image[..., -1, :], image[..., 0], image[..., -1]
    return np.concatenate(sides, axis=-1)


def _contrast(colour: np.ndarray, bare: np.ndarray) -> np.ndarray:
    """How far each pixel differs from the nearest bare paper, relative to that one's brightness."""
    known = np.concatenate([colour * bare, bare[None]], dtype=np.float32)
    spread = np.sum([blurred(known, sigma) / sigma**3 for sigma in (4, 16, 100)], axis=0)
    paper = spread[:3] / spread[3]
    return abs(colour - paper).max(axis=0) / (paper.max(axis=0) + 0.1)


def _inner(mask: np.ndarray, margin: float) -> np.ndarray:
    """The mask, shrunk by about twice the margin, but not from the picture's frame."""
    return blurred(mask.astype(np.float32), margin) > 0.97


def _on_the_page(contrast: np.ndarray, on_page: np.ndarray) -> np.ndarray:
    """The desk lies outside the page's outline. So may part of a figure that reaches the frame."""
    marks, amounts = _marks(contrast, 2 * FAINTEST)
    inside = np.bincount(marks.ravel(), (contrast * (contrast > 2 * FAINTEST) * on_page).ravel())
    if not inside[1:].any():
        return contrast
    reaching_out = inside > STROKE_SHARE * amounts
    reaching_out[0] = False
    return contrast * (on_page | reaching_out[marks])


def _marks(ink: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's mark, across small gaps in a stroke, and the amount of ink in each mark."""
    marks = connected_parts(blurred((ink > threshold).astype(np.float32), 1.5) > 0.03)
    amounts = np.bincount(marks.ravel(), (ink * (ink > threshold)).ravel())
    amounts[0] = 0
    return marks, amounts
