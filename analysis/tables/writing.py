"""CSV in which a reader's text stays text."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


def spreadsheet_text(value: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]", value) else value


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Write `frame`, after its index if that has a name. The byte-order mark is for Excel."""
    flat = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
    flat = flat.map(spreadsheet_text).rename(columns=spreadsheet_text)
    flat.to_csv(path, index=False, encoding="utf-8-sig")
