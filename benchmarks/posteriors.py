"""Effective draws per second of the whole process, on a first run and on a repeat."""

import json
import os
import shutil
import statistics
import sys
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import workloads
from arviz_stats.base import array_stats
from measure import CONTENDERS, against, peer_environment, print_header, print_row, timed

PEERS, FORMS = ("NumPyro", "nutpie", "Stan", "JAGS"), ("centred", "non-centred")
OURS, RUNS = ("laplace", "nuts", "sample"), ("first", "repeat")
DRAWS = 4000  # that everyone keeps
LARGE = 2000  # rows


class Result(NamedTuple):
    """A run that was stopped has no draws, and is credited with `DRAWS` effective ones."""

    form: str
    draws: np.ndarray | None
    effective: float
    first: float
    repeat: float

    def rate(self, run):
        return self.effective / getattr(self, run)


def run(folder, work, patience, peers, forms):
    print_header("Work", "Method", "Effective draws", "First (s)", "Repeat (s)", "Gap (SDs)")
    ratios = []
    for name, (load, family) in work.items():
        (rows := load()).to_csv(data := folder / f"{len(ratios)}.csv", index=False)
        data.with_suffix(".formula").write_text(workloads.formula(rows))
        results = {way: _measure(way, family, way, data, None) for way in ("laplace", "nuts")}
        targets = (50, 5) if name == "National" else (20 if len(rows) > LARGE else 3, 3)
        # A peer may always run until it could no longer come within our target.
        enough = [
            1.1 * t * DRAWS / r.rate("first")
            for t, r in zip(targets, results.values(), strict=True)
        ]
        for peer in peers:
            # Non-centred, the census takes a thousand steps a draw (see the book).
            own = FORMS[:1] if name == "Census" else forms
            allowed = max(patience, *enough[: 1 + (peer in PEERS[:2])])
            tried = [_measure(peer, family, form, data, allowed) for form in own]
            finished = [result for result in tried if result.draws is not None]
            results[peer] = max(finished or tried, key=lambda result: result.rate("repeat"))
        if (stock := results.get("NumPyro")) and stock.draws is not None:
            results["sample"] = _measure("sample", family, stock.form, data, None)
        for who, result in results.items():
            cells = ["stopped", f"{result.repeat:.0f}", "", ""]
            if result.draws is not None:
                cells = [f"{result.effective:,.0f}", f"{result.first:.2f}", f"{result.repeat:.2f}"]
                warning = ", **another posterior**" * (not _agrees(result, results["laplace"]))
                cells.append(f"{_gap(result, results['laplace']):.2f}{warning}")
            print_row(name, f"{who}, {result.form}" if who in PEERS else f"**{who}**", *cells)
        ratios.append([name, *_ratios(results, "laplace", PEERS, targets[0])])
        ratios[-1] += _ratios(results, "nuts", PEERS[:2], targets[1])
        ratios[-1] += _ratios(results, "sample", PEERS[:1], 1)
    print_header("Work", *(f"{way}, {run}" for way in OURS for run in RUNS))
    for row in ratios:
        print_row(*row)


def _ratios(results, ours, peers, target):
    rivals = [results[peer] for peer in peers if peer in results]
    if not rivals or ours not in results:
        return ["", ""]
    if not (rivals := [rival for rival in rivals if _agrees(rival, results["laplace"])]):
        return ["no peer converged"] * len(RUNS)
    best = [max(rivals, key=lambda result: result.rate(run)) for run in RUNS]
    return [
        against(results[ours].rate(run) / rival.rate(run), target, is_bound=rival.draws is None)
        for run, rival in zip(RUNS, best, strict=True)
    ]


def _gap(result, reference):
    """The largest between posterior means, in SDs."""
    gaps = np.abs(result.draws.mean((0, 1)) - reference.draws.mean((0, 1)))
    return (gaps / reference.draws.std((0, 1))).max()


def _agrees(result, reference):
    """Within Monte Carlo error. A run that was stopped has the benefit of the doubt."""
    error = np.sqrt(1 / result.effective + 1 / reference.effective)
    return result.draws is None or _gap(result, reference) < 5 * error


def _measure(who, family, form, data, patience):
    folder = data.parent / f"{data.stem}-{who}-{form}"
    folder.mkdir()
    out, setup = folder / "draws", 0.0
    caches = {
        "BORROWING_STRENGTH_CACHE": str(folder),
        "NUMBA_CACHE_DIR": str(folder),
        "PYTENSOR_FLAGS": f"base_compiledir={folder}",
    }
    env = (peer_environment() if who in PEERS else dict(os.environ)) | caches
    if who == "Stan":
        setup, line = _stan(family, form, data, folder)
    elif who == "sample":
        line = [sys.executable, CONTENDERS / "with_numpyro.py", family, form, data, out, who]
    else:
        program = {"JAGS": "Rscript", "NumPyro": "python", "nutpie": "python"}.get(
            who, sys.executable
        )
        script = next(CONTENDERS.glob(f"with_{who.lower()}.*"), CONTENDERS / "ours.py")
        line = [program, script, family, form, data, out]
    first, printed = timed(*line, env=env, patience=patience)
    if printed is None:
        return Result(form, None, DRAWS, setup + first, first)
    has_cache = who == "nutpie" or (who in OURS and first < 30)  # later, ours would hardly show
    repeats = [timed(*line, env=env)[0] for _ in range(3 if first < 4 else has_cache)]
    if chains := sorted(folder.glob("draws_*.csv")):
        tables = [
            pd.read_csv(path, comment="#", usecols=lambda c: c.startswith(("beta", "sd")))
            for path in chains
        ]
        saved = {"draws": np.array(tables)}
    else:
        saved = np.load(f"{out}.npz")
    draws = saved["draws"]
    effective = (
        saved["effective"] if who == "laplace" else array_stats.ess(np.moveaxis(draws, -1, 0)).min()
    )
    result = Result(
        form, draws, float(effective), setup + first, statistics.median(repeats or [first])
    )
    print(data.stem, who, form, [round(x, 2) for x in result[2:]], file=sys.stderr)
    return result


def _stan(family, form, data, folder):
    """The seconds that compiling took, and the command that runs two chains side by side."""
    rows = pd.read_csv(data)
    values = rows.to_dict("list") | {"N": len(rows), "J": int(rows.g.max())}
    program, seconds = _compiled("census" if "race" in rows else "multilevel", data.parent)
    if "race" not in rows:
        groups, kinds = rows.groupby("g").first(), ["normal", "binomial", "poisson"]
        values = {name: values[name] for name in ("N", "J", "g", "y")} | {
            "family": kinds.index(family),
            "is_centred": int(form == "centred"),
            "count": values["y"] * (family != "normal"),
            "o": values.get("o", [0] * len(rows)),
        }
        for name, frame in {"u": groups, "a": groups, "x": rows, "s": rows, "c": rows}.items():
            columns = frame.filter(regex=f"^{name}").to_numpy().T
            values |= {name: columns.tolist(), name.upper(): len(columns)}
    (folder / "data.json").write_text(json.dumps(values))
    chain = f"{program} id=$k sample num_samples=2000 data file={folder}/data.json random seed=1"
    return seconds, [
        "sh",
        "-c",
        f"for k in 1 2; do {chain} output file={folder}/draws_$k.csv & done; wait",
    ]


@cache
def _compiled(model, folder):
    program, env = folder / model, peer_environment()
    shutil.copy(CONTENDERS / f"{model}.stan", folder)
    return program, timed("make", program, env=env, cwd=env["CMDSTAN"])[0]
