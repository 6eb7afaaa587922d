"""How the site reads Markdown: a lesson is a notebook to run, and any other page is only text."""

import re
from pathlib import Path
from typing import Any

import jupytext
from nbformat import v4

ROOT = Path(__file__).parents[2]


def read(text: str) -> Any:
    if text.startswith("---"):  # only lessons have front matter
        return jupytext.reads(text, fmt="md")
    if text.startswith("# scratchnet\n"):
        lessons = [
            "lessons/README",
            *sorted(f"lessons/{p.stem}" for p in ROOT.glob("lessons/??_*")),
        ]
        manual = re.findall(r"^\| \[.*?\]\((.*?)\.md\)", text, re.MULTILINE)  # the README's table
        text += _contents("Course", lessons)
        text += _contents("Manual", [page for page in manual if page not in lessons])
        text += _contents("Reference", ["docs/site/api"])
    notebook = v4.new_notebook(cells=[v4.new_markdown_cell(text)])
    notebook.metadata["mystnb"] = {"execution_mode": "off"}
    return notebook


def _contents(caption: str, pages: list[str]) -> str:
    return "\n".join(["\n```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```\n"])
