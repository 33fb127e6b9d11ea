"""Run chapters under papermill, side by side, and keep the book's runs until they are stale."""

import logging
import os
import re
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import nbformat

from analysis.book import cache, notebook, source
from analysis.book.chapter import FOLDER_VARIABLE
from analysis.book.dependencies import Dependencies
from analysis.book.parameters import Value
from analysis.book.source import Source
from analysis.errors import BuildError


def run(
    chapter: Source,
    values: dict[str, Value],
    folder: Path,
    *,
    solutions: bool,
    progress: bool = False,
) -> nbformat.NotebookNode:
    """Execute a chapter in the caller's directory. Its attachments land in `folder`."""
    import papermill

    logging.getLogger("papermill").setLevel(logging.ERROR)
    try:
        return papermill.execute_notebook(
            notebook.create(chapter, solutions=solutions),
            None,
            parameters=values or None,
            engine_name=_engine(),
            progress_bar={"desc": chapter.name, "leave": False, "mininterval": 1}
            if progress
            else False,
            # Chapters that run side by side would write over each other's progress bars.
            variables={FOLDER_VARIABLE: str(folder)} | ({} if progress else {"TQDM_DISABLE": "1"}),
        )
    except papermill.PapermillExecutionError as error:
        if error.ename in ("InputError", "ConvergenceError", "OSError", "PermissionError"):
            raise BuildError(f"{chapter.name}: {error.evalue}") from None
        trace = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(error.traceback))
        raise BuildError(f"{chapter.name} failed:\n{trace}") from None


def cached(name: str, extra_input: str = "") -> Path:
    """Return the directory of a chapter's run with default parameters, running it if it is stale.

    `extra_input` is anything that the chapter reads besides the package and the data.
    """
    chapter = source.read(name)

    def write_run(directory: Path) -> None:
        nbformat.write(run(chapter, {}, directory, solutions=True), directory / "executed.ipynb")

    compute_key = _create_key_function(chapter, extra_input)
    return cache.find_or_create_entry(f"chapters/{name}", compute_key, write_run, f"ran {name}")


def latest(name: str) -> Path | None:
    """Return the directory that `cached` would, or None if the chapter would have to run."""
    return cache.find_entry(f"chapters/{name}", _create_key_function(source.read(name)))


def load(folder: Path) -> nbformat.NotebookNode:
    return nbformat.read(folder / "executed.ipynb", as_version=4)


def _create_key_function(chapter: Source, extra_input: str = "") -> cache.KeyFunction:
    dependencies = Dependencies(chapter, extra_input)
    return lambda directory: dependencies.compute_key(notebook.get_modules(load(directory)))


def side_by_side[Item, Outcome](
    work: Callable[[Item], Outcome], items: Sequence[Item]
) -> list[Outcome]:
    """One thread per core; each waits on a kernel or on Quarto."""
    if len(items) > 1:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    pool = ThreadPoolExecutor(os.process_cpu_count())
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _engine() -> str:
    """Papermill's engine, with a kernel in this Python that knows its folder and opens no port."""
    from jupyter_client.kernelspec import KernelSpecManager
    from papermill.clientwrap import PapermillNotebookClient
    from papermill.engines import Engine, papermill_engines

    class Private(Engine):
        @classmethod
        def execute_managed_notebook(
            cls, manager: Any, kernel_name: str, variables: dict[str, str], **_: Any
        ) -> None:
            client = PapermillNotebookClient(
                manager,
                kernel_name=kernel_name,
                stderr_file=sys.stderr,
                shutdown_kernel="immediate",
                # Or a file called analysis.py in the caller's folder would hide the package.
                extra_arguments=["--InteractiveShellApp.ignore_cwd=True"],
            )
            with tempfile.TemporaryDirectory() as sockets:
                if os.name == "posix":
                    client.config.KernelManager.update(transport="ipc", ip=f"{sockets}/kernel")
                # With no folder to look in, "python3" can only be this interpreter.
                client.create_kernel_manager().kernel_spec_manager = KernelSpecManager(
                    kernel_dirs=[]
                )
                client.execute(env=os.environ | variables)

    papermill_engines.register("compendium", Private)
    return "compendium"
