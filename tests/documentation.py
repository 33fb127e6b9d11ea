"""The code examples in the README, the preface and the docs, and the input files that they name."""

import re
import shutil

import pandas as pd
from simulate import grouped

from analysis.paths import DATA, ROOT

PAGES = ["README.md", "index.qmd", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
PUPILS = grouped(0, groups=20).rename(columns={"y": "score", "x": "hours", "g": "school"})
HERDS = grouped(0, groups=20).rename(columns={"k": "sick", "n": "size", "g": "herd"})
HERDS["period"] = HERDS.index % 3


def read_code(page, language):
    """Return the page's fenced blocks in `language`, concatenated."""
    text = (ROOT / page).read_text(encoding="utf-8")
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL))


def write_input_files(directory):
    shutil.copytree(DATA / "examples", directory / "data/examples")
    PUPILS.to_excel(directory / "pupils.xlsx", index=False)
    HERDS.to_csv(directory / "herds.csv", index=False)
    names = {"area": "precinct", "people": "voters", "exposed": "renters", "cases": "yes_votes"}
    areas = pd.read_csv(DATA / "examples/areas.csv").rename(columns=names)
    areas.to_csv(directory / "precincts.csv", index=False)
    names = {"area": "precinct", "exposed": "rents", "case": "voted_yes"}
    records = pd.read_csv(DATA / "examples/records.csv").rename(columns=names)
    records.to_csv(directory / "poll.csv", index=False)
