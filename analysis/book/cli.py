"""The `compendium` command. Heavy imports wait until the arguments have been checked."""

import argparse
import os
import signal
import sys
from pathlib import Path

from analysis.book import parameters, source
from analysis.errors import BuildError, InputError
from analysis.paths import IS_CHECKOUT, ROOT


def main(arguments: list[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        options.action(options)
    except (InputError, BuildError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("\nStopped. Earlier output is as it was.", file=sys.stderr, flush=True)
        os._exit(130)  # without waiting for the kernels, which end when their parent does
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="compendium", description="Build and rerun Borrowing Strength."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        name: str, action: object, text: str, *, writes: bool = True
    ) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=text, description=text)
        sub.set_defaults(action=action)
        if writes:
            sub.add_argument(
                "--force", action="store_true", help="replace files that are not this output's own"
            )
        return sub

    book = command("book", _book, "run the chapters, check their results and render the book")
    book.add_argument(
        "--out", type=Path, metavar="DIR", help="where the book goes (default: _book)"
    )
    book.add_argument(
        "--instructor", type=Path, metavar="DIR",
        help="for the instructor's edition (default: _instructor, or none with --out)",
    )  # fmt: skip

    run = command("run", _run, "rerun one chapter: its notebook, page and results.json")
    run.add_argument("chapter", metavar="CHAPTER")
    run.add_argument(
        "-p",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="set a parameter",
    )
    run.add_argument(
        "--sweep", nargs="+", metavar=("NAME", "VALUE"), help="run once for each value"
    )
    run.add_argument("--solutions", action="store_true", help="make an answer key")
    run.add_argument("--out", type=Path, required=True, metavar="DIR")

    listed = command(
        "parameters", _parameters, "list the chapters and their parameters", writes=False
    )
    listed.add_argument("chapters", nargs="*", metavar="CHAPTER")

    notebooks = command(
        "notebooks", _notebooks, "write the chapters as notebooks for papermill and Jupyter"
    )
    notebooks.add_argument("out", type=Path, metavar="DIR")

    check = command("check", _check, "compare the results with data/expected/", writes=False)
    check.add_argument("chapters", nargs="*", metavar="CHAPTER", help="default: all")
    check.add_argument("--accept", action="store_true", help="rewrite the expected results")
    return parser


def _book(options: argparse.Namespace) -> None:
    from analysis.book import build

    home = ROOT if IS_CHECKOUT else Path()
    instructor = options.instructor or (None if options.out else home / "_instructor")
    build.book(options.out or home / "_book", instructor, force=options.force)


def _run(options: argparse.Namespace) -> None:
    chapter = source.runnable(options.chapter)
    declared, given = parameters.declared(chapter.parameter_cell), dict(options.p)
    name, *values = options.sweep or [None]
    if len(given) < len(options.p) or name in given:
        raise InputError("A parameter is given more than once.")
    if name and not values:
        raise InputError(f"--sweep needs values after the name, as in: --sweep {name} A B C")
    runs = [parameters.resolve(declared, given | {name: value}) for value in values]
    runs = runs or [parameters.resolve(declared, given)]
    if options.solutions:
        source.check_solutions()

    from analysis.book import quarto, rerun, sweep

    quarto.check_version()
    if name:
        sweep.sweep(
            chapter, name, runs, options.out, solutions=options.solutions, force=options.force
        )
    else:
        rerun.run(chapter, runs[0], options.out, solutions=options.solutions, force=options.force)


def _parameters(options: argparse.Namespace) -> None:
    for chapter in map(source.runnable, options.chapters or source.chapters()):
        print(f"{chapter.name}: {chapter.title}")
        print("".join(f"    {line}\n" for line in chapter.parameter_cell.splitlines()))


def _notebooks(options: argparse.Namespace) -> None:
    from analysis.book import build

    build.notebooks(options.out, force=options.force)


def _check(options: argparse.Namespace) -> None:
    names = [source.runnable(name).name for name in options.chapters]
    if options.accept and not IS_CHECKOUT:
        raise InputError("--accept rewrites the book's sources, so it works only in a checkout.")

    from analysis.book import build

    build.check(names, accept=options.accept)
