"""The built site, for reading: its links, and its pages at the widths of phones and laptops."""

import json
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

pytestmark = pytest.mark.long

ROOT = Path(__file__).parents[2]
PHONE, HALF, LAPTOP = 360, 683, 1366
WIDTHS = [PHONE, 414, HALF, 768, 1100, 1280, 1313, LAPTOP, 1407, 1440, 1920]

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
    for (const formula of document.querySelectorAll("span.math mjx-container"))
        if (formula.offsetHeight > formula.clientHeight + 1 && scrolls(formula)
            && formula.offsetWidth < formula.closest("p, li, td, th").clientWidth - 20)
            faults.push(`a needless scrollbar: ${formula.textContent.slice(0, 60)}`);
    for (const code of document.querySelectorAll("article .highlight pre"))
        if (getComputedStyle(code).whiteSpace != "pre") faults.push("code is wrapped");
    for (const bad of document.querySelectorAll("mjx-merror, .math:not(:has(mjx-container))"))
        faults.push(`bad maths: ${bad.textContent.slice(0, 60)}`);
    for (const image of document.querySelectorAll("article img"))
        if (!image.naturalWidth || image.alt.split(" ").length < 4)
            faults.push(`missing or not described: ${image.src.slice(0, 99)}`);
    return faults;
}"""


def visit(tab, address):
    tab.goto(address)
    tab.evaluate("window.MathJax?.startup?.promise.then(() => document.fonts.ready).then(() => 0)")


def faults_at(tab, widths):
    faults = []
    for width in widths:
        tab.set_viewport_size({"width": width, "height": 800})
        faults += [f"{width} px: {fault}" for fault in tab.evaluate(FAULTS)]
    return faults


def addresses(url):
    pages = [*ROOT.glob("docs/*.md"), *ROOT.glob("docs/site/*.md"), *ROOT.glob("lessons/*.md")]
    return [url + page.relative_to(ROOT).with_suffix(".html").as_posix() for page in pages]


def test_a_lesson_leads_to_the_source_and_hides_the_answers(reader, url):
    tab = reader
    visit(tab, f"{url}lessons/03_dense.html")
    menu = tab.locator(".sidebar-tree a").evaluate_all("links => links.map(a => a.href)")
    assert set(addresses(url)) <= {link.rstrip("#") for link in menu}
    assert faults_at(tab, WIDTHS) == []

    for hidden in "Every term of", "x.T @ dy", "plt.subplots":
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


def test_every_page_fits(reader, url, sample):
    tab, faults, pages = reader, {}, [f"{url}docs/site/api.html", *addresses(url)]
    for page in [f"{url}index.html", f"{url}lessons/03_dense.html", *sample(pages, every=12)]:
        visit(tab, page)
        tab.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
        if found := faults_at(tab, [PHONE, HALF, LAPTOP]):
            faults[page] = found
    assert faults == {}


def test_a_lesson_can_be_downloaded_as_a_notebook(reader, url):
    reader.goto(f"{url}lessons/03_dense.html")
    with reader.expect_download() as download:
        reader.get_by_role("link", name="Download it as a notebook").click()
    cells = json.loads(download.value.path().read_text("utf-8"))["cells"]
    assert download.value.suggested_filename == "03_dense.ipynb"
    assert any(cell["source"][0] == "%%exercise dense\n" for cell in cells)


def test_search_quotes_no_tex(reader, url):
    reader.goto(f"{url}search.html?q=upstream")
    reader.get_by_text("Search finished").wait_for()
    reader.wait_for_selector("li:has(a[href*='03_dense']) .context")
    excerpts = reader.locator("li:has(a[href*='lessons/']) .context").all_inner_texts()
    assert [text for text in excerpts if "\\" in text] == []


class Links(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.ids, self.targets = {""}, set()
        self.feed(page.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.ids.update(value for name, value in attributes if name == "id")
        self.targets.update(value for name, value in attributes if name in ("href", "src"))


def test_no_internal_link_is_broken(site):
    pages, broken = {page: Links(page) for page in site.rglob("*.html")}, []
    for page, links in pages.items():
        for link in map(urlsplit, links.targets):
            target = (page.parent / unquote(link.path)).resolve() if link.path else page
            has_the_place = target not in pages or unquote(link.fragment) in pages[target].ids
            if not link.scheme and not (target.is_file() and has_the_place):
                broken.append(f"{page.relative_to(site)}: {link.geturl()}")
    assert len(pages) > 100 and broken == []
