"""The built site, in a browser, at the widths of phones and laptops. It needs Chromium on PATH."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PHONE, LAPTOP = 360, 1366
WIDTHS = [PHONE, 414, 768, 1100, 1280, 1313, LAPTOP, 1407, 1440, 1920]
RUN = "lessons/03_dense"
"""The one lesson whose outputs are built. Other tests run the rest."""

BUILD = """
import sys
from sphinx.application import Sphinx

_, html, trees, *not_run = sys.argv
settings = {"nb_execution_mode": "force", "nb_execution_excludepatterns": not_run}
site = Sphinx(".", "docs/site", html, trees, "html", settings, status=None, warningiserror=True)
site.build()
sys.exit(site.statuscode)
"""

FAULTS = """() => {
    const faults = [], page = document.documentElement;
    if (page.scrollWidth > page.clientWidth) faults.push(`the page is ${page.scrollWidth} wide`);
    const edge = document.querySelector("article").getBoundingClientRect().right + 8;  // the margin
    const scrolls = e => ["auto", "scroll"].includes(getComputedStyle(e).overflowX);
    for (const item of document.querySelectorAll("article :is(mjx-math, img, table, pre, code)")) {
        let shown = item;  // or the outermost box that scrolls it
        for (let box = item; box.tagName != "ARTICLE"; box = box.parentElement)
            if (scrolls(box)) shown = box;
        if (shown.getBoundingClientRect().right > edge)
            faults.push(`cut off: ${item.parentElement.textContent.slice(0, 60)}`);
    }
    for (const bad of document.querySelectorAll("mjx-merror, .math:not(:has(mjx-container))"))
        faults.push(`bad maths: ${bad.textContent.slice(0, 60)}`);
    for (const image of document.querySelectorAll("article img"))
        if (!image.naturalWidth || image.alt.split(" ").length < 4)
            faults.push(`missing or not described: ${image.src.slice(0, 99)}`);
    return faults;
}"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    pytest.importorskip("myst_nb")
    folder = tmp_path_factory.mktemp("site")
    others = [f"lessons/{p.name}" for p in ROOT.glob("lessons/*.md") if RUN not in p.as_posix()]
    command = [sys.executable, "-c", BUILD, folder / "html", folder / "trees", *others]
    result = subprocess.run(command, cwd=ROOT, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
    return folder / "html"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


def visit(tab, file):
    tab.goto(file.as_uri())
    tab.evaluate("window.MathJax?.startup?.promise.then(() => document.fonts.ready).then(() => 0)")


def faults_at(tab, widths):
    faults = []
    for width in widths:
        tab.set_viewport_size({"width": width, "height": 800})
        faults += [f"{width} px: {fault}" for fault in tab.evaluate(FAULTS)]
    return faults


def test_the_site(site, browser):
    """One test, so that the site is built once however the tests are shared out."""
    tab = browser.new_context(offline=True).new_page()
    tab.set_default_timeout(180_000)
    failed = []
    tab.on("requestfailed", lambda request: failed.append(request.url))

    visit(tab, site / f"{RUN}.html")
    menu = tab.locator(".sidebar-tree a").evaluate_all("links => links.map(a => a.href)")
    pages = [*ROOT.glob("docs/*.md"), *ROOT.glob("lessons/*.md")]
    built = [site / page.relative_to(ROOT).with_suffix(".html") for page in pages]
    assert {page.as_uri() for page in built} <= {link.rstrip("#") for link in menu}
    assert faults_at(tab, WIDTHS) == []

    for hidden in "Every term of", "x.T @ dy", "plt.subplots", "raise NotImplementedError":
        assert hidden not in tab.inner_text("article")
        assert hidden in tab.text_content("article")
    tab.get_by_text("The source of dense_forward").click()
    assert "x.T @ dy" in tab.inner_text("article")

    tab.get_by_role("link", name="ops.dense_backward").click()
    entry = tab.locator("[id='scratchnet.ops.dense_backward']")
    for name in "ops.windows.im2col", "ops.cwnl.join", "fit", "evaluating", "layers.Attention":
        tab.wait_for_selector(f"[id='scratchnet.{name}']")
    entry.get_by_text("[source]").click()
    tab.wait_for_url("**/_modules/**")
    assert "x.T @ dy" in tab.inner_text("#dense_backward")

    faults = {}
    for page in [site / "index.html", site / "docs/site/api.html", *built]:
        visit(tab, page)
        tab.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
        if found := faults_at(tab, [PHONE, LAPTOP]):
            faults[page.name] = found
    assert faults == {} and failed == []
