"""The command line and papermill, in units of one ordinary NumPyro run on Minnesota."""

import os
import shlex
import statistics

import workloads
from measure import CONTENDERS, peer_environment, print_header, print_row, timed


def run(folder, survey, chapters):
    workloads.minnesota().to_csv(data := folder / "unit.csv", index=False)
    line = (
        "python",
        CONTENDERS / "with_numpyro.py",
        "normal",
        "non-centred",
        data,
        folder / "unit",
    )
    unit = statistics.median(timed(*line, env=peer_environment())[0] for _ in range(3))
    formula = "log_radon ~ floor + (1 | FIPS)"
    if survey is None:
        workloads.simulated(58_000, 2900).to_csv(survey := folder / "survey.csv", index=False)
        formula = "y ~ x0 + (1 | g)"
    own = shlex.join(["-p", "data", str(survey), "-p", "formula", formula])
    work = [
        ("The whole book, nothing cached", 45, "a", "compendium book --out book"),
        ("The book again, nothing changed", None, "a", "compendium book --out book"),
        *(
            (
                f"`run {name}` with its page, nothing cached",
                4,
                name,
                f"compendium run {name} --out {name}",
            )
            for name in chapters
        ),
        ("`run your-data` on 58,000 rows", 4, "b", f"compendium run your-data {own} --out own"),
        ("`notebooks`", None, "c", "compendium notebooks notebooks"),
        ("papermill on `radon`, nothing cached", 4, "c", "papermill notebooks/radon.ipynb 1.ipynb"),
        (
            "The same, in Pennsylvania",
            4,
            "c",
            "papermill notebooks/radon.ipynb 2.ipynb -p state PA",
        ),
        ("`--help`", None, "c", "compendium --help"),
    ]
    print_header("Command", "Seconds", "Units", "Target")
    print_row("The unit", f"{unit:.2f}", "1", "")
    for name, target, cache, command in work:
        env = os.environ | {"BORROWING_STRENGTH_CACHE": str(folder / f"{cache}-cache")}
        seconds = timed(*shlex.split(command), env=env, cwd=folder)[0]
        verdict = f"{target}{', **missed**' * (seconds > target * unit)}" if target else ""
        print_row(name, f"{seconds:.2f}", f"{seconds / unit:.2f}", verdict)
