"""Every published number beside ours, with a verdict that follows one rule."""

import pandas as pd

from analysis.book import execute, expected, notebook
from analysis.paths import DATA

MARGIN = 0.02  # of the published value, on top of its rounding
AGREES, CLOSE, DIFFERS = "Agrees", "Close", "Differs"


def verdict(printed: str, ours: float) -> str:
    """`printed` is text, because its last digit says how it was rounded."""
    rounding = 0.5 * 10.0 ** -decimals(printed)
    gap = abs(ours - float(printed))
    if gap <= rounding:
        return AGREES
    return CLOSE if gap <= rounding + MARGIN * abs(float(printed)) else DIFFERS


def decimals(printed: str) -> int:
    return len(printed.partition(".")[2])


def published(chapter: str) -> pd.Series:
    """The papers' values of a chapter's results, by id."""
    rows = _published_rows()
    return rows[rows.chapter == chapter].set_index("id").published.astype(float)


def scorecard() -> pd.DataFrame:
    """data/published.csv, with the columns `ours` and `verdict` added."""
    rows = _published_rows()
    results = {chapter: _results(chapter) for chapter in rows.chapter.unique()}
    ours = [results[row.chapter][row.id] for row in rows.itertuples()]
    return rows.assign(ours=ours, verdict=list(map(verdict, rows.published, ours, strict=True)))


def _results(chapter: str) -> dict[str, float]:
    """Those on the chapter's own page. Until it has run here, the expected ones stand in."""
    if run := execute.latest(chapter):
        return notebook.report(execute.load(run))["results"]
    return {name: result["value"] for name, result in expected.read(chapter).items()}


def _published_rows() -> pd.DataFrame:
    return pd.read_csv(DATA / "published.csv", dtype=str, keep_default_na=False)
