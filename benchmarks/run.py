"""Time the package beside its peers, and print the figures for docs/performance.md."""

import argparse
import tempfile
from pathlib import Path

import commands
import likelihoods
import posteriors
import scale
import workloads

from analysis.book import source

PARTS = ("likelihoods", "posteriors", "scale", "commands")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
parser.add_argument("--work", nargs="+", choices=workloads.every(), default=workloads.every())
parser.add_argument("--samplers", nargs="*", choices=posteriors.PEERS, default=posteriors.PEERS)
parser.add_argument("--forms", nargs="+", choices=posteriors.FORMS, default=posteriors.FORMS)
parser.add_argument("--patience", type=float, default=600, help="seconds that any peer may take")
parser.add_argument("--survey", type=lambda path: Path(path).resolve(), help="a national survey")
parser.add_argument("--chapters", nargs="*", choices=source.chapters(), default=source.chapters())
given = parser.parse_args()
work = {name: workloads.every(given.survey)[name] for name in given.work}
with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    parts = {
        "likelihoods": lambda: likelihoods.run(folder, work, given.patience),
        "posteriors": lambda: posteriors.run(
            folder, work, given.patience, given.samplers, given.forms
        ),
        "scale": scale.run,
        "commands": lambda: commands.run(folder, given.survey, given.chapters),
    }
    for part in given.only:
        parts[part]()
