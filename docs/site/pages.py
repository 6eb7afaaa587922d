"""How the site reads Markdown: a lesson is a notebook to run, and any other page is only text."""

import re
from pathlib import Path
from typing import Any

import api
from nbformat import v4

from scratchnet.course import lesson
from scratchnet.course.catalogue import EXERCISES
from scratchnet.course.export import KERNEL

ROOT = Path(__file__).parents[2]


def read(text: str) -> Any:
    text = lesson.SOURCE_LINK.sub(_link_to_the_reference, text)
    if re.match(r"# \d+\. ", text):
        cells = [_cell(cell) for cell in lesson.cells(text)]
        return v4.new_notebook(cells=cells, metadata={"kernelspec": KERNEL})
    if text.startswith("# scratchnet\n"):
        text += _contents(text)
    metadata = {"mystnb": {"execution_mode": "off"}}
    return v4.new_notebook(cells=[v4.new_markdown_cell(text)], metadata=metadata)


def _link_to_the_reference(link: re.Match[str]) -> str:
    """Each entry there links on to its source."""
    return f"{{py:obj}}`{link['name']} <{api.entry_for(link['name'])}>`"


def _cell(cell: lesson.Cell) -> Any:
    if cell.kind == "code":
        return v4.new_code_cell(cell.text, metadata={"tags": ["hide-input"] * cell.draws})
    if cell.kind == "text":
        return v4.new_markdown_cell(cell.text)
    summary = f"<summary>The starter for <code>{cell.text}</code></summary>"
    starter = f"````python\n{EXERCISES[cell.text].starter}````"
    return v4.new_markdown_cell(f"<details>{summary}\n\n{starter}\n\n</details>")


def _contents(readme: str) -> str:
    """Every page. Those of the manual come in the order of the README's table."""

    def pages(pattern: str) -> list[str]:
        return [f"{path.parent.name}/{path.stem}" for path in sorted(ROOT.glob(pattern))]

    listed = re.findall(r"^\| \[.*?\]\((docs/\w+)\.md\)", readme, re.MULTILINE)
    trees = {
        "Course": ["lessons/README", *pages("lessons/??_*.md")],
        "Manual": list(dict.fromkeys([*listed, *pages("docs/*.md")])),
        "Reference": ["docs/site/api", "CHANGELOG"],
    }
    return "".join(
        "\n".join(["\n```{toctree}", ":hidden:", f":caption: {caption}", *names, "```\n"])
        for caption, names in trees.items()
    )
