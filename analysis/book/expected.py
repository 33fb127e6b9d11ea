"""Compare each chapter's results with the ones checked in under data/expected/."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from analysis.paths import EXPECTED

Report = dict[str, Any]


class Difference(NamedTuple):
    chapter: str
    result: str
    expected: float | None
    found: float | None
    tolerance: float | None

    @property
    def problem(self) -> str:
        return "new" if self.expected is None else "gone" if self.found is None else "moved"


def read(chapter: str, folder: Path = EXPECTED) -> dict[str, dict[str, float]]:
    """Each result's `value` and `tolerance`."""
    path = folder / f"{chapter}.json"
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def differences(report: Report, folder: Path = EXPECTED) -> list[Difference]:
    """Judged by the stored tolerances, so that a noisier model cannot excuse itself."""
    expected, found, moved = read(report["chapter"], folder), report["results"], []
    for name in expected | found:
        value, tolerance = (expected.get(name, {}).get(key) for key in ("value", "tolerance"))
        if value is None or name not in found or not abs(found[name] - value) <= tolerance:
            moved.append(Difference(report["chapter"], name, value, found.get(name), tolerance))
    return moved


def accept(report: Report, folder: Path = EXPECTED) -> None:
    path = folder / f"{report['chapter']}.json"
    if not report["results"]:
        path.unlink(missing_ok=True)
        return
    lines = []
    for name, value in report["results"].items():
        entry = {
            "value": value if isinstance(value, int) else float(f"{value:.7g}"),
            "tolerance": float(f"{report['tolerances'][name]:.3g}"),
        }
        lines.append(f"  {json.dumps(name)}: {json.dumps(entry)}")
    folder.mkdir(exist_ok=True)
    partial = path.with_suffix(".partial")
    partial.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
    partial.replace(path)


def as_table(found: list[Difference]) -> str:
    rows = [["chapter", "result", "expected", "found", "tolerance", "problem"]]
    for row in found:
        numbers = [
            "-" if x is None else f"{x:.6g}" for x in (row.expected, row.found, row.tolerance)
        ]
        rows.append([row.chapter, row.result, *numbers, row.problem])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)
