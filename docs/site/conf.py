"""Sphinx settings. Build from the repository's root: sphinx-build -c docs/site . build/site"""

import shutil
import sys
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parent))

project = html_title = "scratchnet"
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "lessons/*.md", "docs/*.md", "docs/site/*.rst"]
extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx.ext.viewcode",
    "sphinx-mathjax-offline",  # carries its own fonts, so the maths needs no network
]

nb_custom_formats = {".md": ["pages.read", {}]}
nb_execution_mode = "cache"
nb_execution_raise_on_error = True
nb_execution_timeout = 600
nb_merge_streams = True
nb_code_prompt_show, nb_code_prompt_hide = "Show the plotting code", "Hide the plotting code"
myst_enable_extensions = ["dollarmath"]
myst_fence_as_directive = ["math"]
myst_heading_anchors = 3

autodoc_member_order = "bysource"
autodoc_default_options = {"members": True}
autodoc_inherit_docstrings = False
autodoc_typehints = "none"
default_role = "literal"

html_theme = "furo"
html_static_path, html_css_files = ["static"], ["course.css"]
html_show_copyright = html_show_sourcelink = html_copy_source = False


def write_the_reference(app: Any, page: str, source: list[str]) -> None:
    if page == "docs/site/api":
        import api

        source[0] += api.page()


def add_index_page(app: Any, error: Exception | None) -> None:
    if error is None:
        shutil.copy(app.outdir / "README.html", app.outdir / "index.html")


def setup(app: Any) -> None:
    app.connect("source-read", write_the_reference)
    app.connect("build-finished", add_index_page)
