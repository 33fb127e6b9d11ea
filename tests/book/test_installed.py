"""The working tree away from the checkout: installed from the site, from git and from a wheel."""

import json
import os
import shutil
import subprocess
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import nbformat
import pytest
from marks import mark_long
from runs import BIN, shown_text

from analysis.book import expected, notebook, source
from analysis.paths import CACHE, ROOT

pytestmark = pytest.mark.book
FIT = """
import analysis
from analysis import datasets, fit
formula = "log_radon ~ basement + log_uranium + (1 | county)"
model = fit(formula, datasets.radon(), prior="flat", method="laplace")
print(analysis.__file__, model.summary().estimate.basement)
"""


def run_command(*line, **options):
    process = subprocess.run(list(map(str, line)), capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stderr
    return process.stdout


class Sandbox:
    """A new virtual environment in `directory`, with no access to the checkout or to Quarto."""

    def __init__(self, directory):
        self.directory = directory
        excluded = ("CONDA", "QUARTO", "PYTHON")
        self.variables = {k: v for k, v in os.environ.items() if not k.startswith(excluded)}
        self.variables |= {
            "PATH": os.pathsep.join([str(directory / "env/bin"), "/usr/bin", "/bin"]),
            "XDG_CACHE_HOME": str(directory / "cache"),
            "JAX_COMPILATION_CACHE_DIR": str(CACHE / "jax"),  # the samplers that the book compiled
            "PIP_CONSTRAINT": str(ROOT / "constraints.txt"),
            "PIP_COMPILE": "false",  # Python then compiles only the modules that it imports
        }
        run_command(sys.executable, "-m", "venv", directory / "env")

    def run_command(self, *line, with_quarto=False):
        path = os.pathsep.join([self.variables["PATH"], *[str(BIN)] * with_quarto])
        return run_command(*line, cwd=self.directory, env=self.variables | {"PATH": path})

    def install(self, *arguments):
        self.run_command("python", "-m", "pip", "install", *arguments)


def check_package(sandbox):
    location, estimate = sandbox.run_command("python", "-c", FIT).split()
    assert location.startswith(str(sandbox.directory))
    assert float(estimate) == pytest.approx(0.668, abs=0.006)
    sandbox.run_command("compendium", "notebooks", "notebooks")
    assert (sandbox.directory / "notebooks/your-data.ipynb").exists()


@pytest.fixture
def repository(tmp_path):
    """A new git repository with the files of the working tree, committed or not."""
    directory = tmp_path / "repository"
    listing = run_command("git", "ls-files", "-z", "-c", "-o", "--exclude-standard", cwd=ROOT)
    for name in listing.split("\0"):
        if (ROOT / name).is_file():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, directory / name)
    settings = ["user.name=test", "user.email=test@example.org", "commit.gpgsign=false"]
    git = ["git", "-C", directory, *(word for setting in settings for word in ("-c", setting))]
    run_command(*git, "init")
    run_command(*git, "add", ".")
    run_command(*git, "commit", "--message", "Copy the working tree")
    return directory


@pytest.fixture(scope="module")
def site():
    handler = partial(SimpleHTTPRequestHandler, directory=ROOT / "_book")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def student(chromium, site, tmp_path_factory):
    """A sandbox in which a notebook from the site has installed the site's wheel, and run."""
    sandbox = Sandbox(tmp_path_factory.mktemp("student"))
    with chromium.new_page() as page:
        page.goto(f"{site}/chapters/radon.html")
        with page.expect_download() as started:
            page.get_by_text("Download the notebook").click()
        started.value.save_as(sandbox.directory / "downloaded.ipynb")
    sandbox.install("ipykernel", "papermill")
    sandbox.run_command("papermill", "downloaded.ipynb", "executed.ipynb")
    return sandbox


def test_a_downloaded_notebook_installs_the_wheel_and_reproduces_radon(student):
    executed = nbformat.read(student.directory / "executed.ipynb", as_version=4)
    assert executed.metadata.papermill.exception is None
    assert "Minnesota" in shown_text(executed)
    assert expected.differences(notebook.report(executed)) == []
    check_package(student)


def test_without_quarto_a_rerun_writes_all_but_the_page(student):
    assert "install Quarto" in student.run_command("compendium", "run", "your-data", "--out", "out")
    output_directory = student.directory / "out"
    report = json.loads((output_directory / "results.json").read_text())
    assert expected.differences(report) == []
    suffixes = {path.suffix for path in output_directory.iterdir()}
    assert suffixes == {".ipynb", ".json", ".csv", ".nc", ".svg"}


def test_with_quarto_a_rerun_uses_its_own_python_and_package(student, monkeypatch):
    kernel = student.directory / "jupyter/kernels/python3"
    kernel.mkdir(parents=True)
    specification = {"argv": ["false"], "display_name": "Another", "language": "python"}
    (kernel / "kernel.json").write_text(json.dumps(specification))
    monkeypatch.setitem(student.variables, "JUPYTER_PATH", str(kernel.parents[1]))
    monkeypatch.setattr(student, "directory", student.directory / "shadowed")
    student.directory.mkdir()
    (student.directory / "analysis.py").write_text("raise SystemExit")
    student.run_command("compendium", "run", "your-areas", "--out", "out", with_quarto=True)
    assert "Duncan" in (student.directory / "out/your-areas.html").read_text()


def test_the_sites_wheel_has_no_solutions(student):
    with pytest.raises(AssertionError, match="has no solutions"):
        student.run_command("compendium", "run", "radon", "--solutions", "--out", "key")


def test_the_lab_extra_adds_jupyterlab_and_arviz(student, site):
    student.install(f"borrowing-strength[lab] @ {site}/{source.wheel()}")
    assert student.run_command("jupyter", "lab", "--version").startswith("4.")
    student.run_command("python", "-c", "import arviz; arviz.plot_trace")


def test_an_install_from_git_works(student, repository, tmp_path):
    """It borrows the student's libraries, which take a minute to install."""
    sandbox = Sandbox(tmp_path)
    sandbox.install("--no-deps", f"git+{repository.as_uri()}")
    (own_packages,) = tmp_path.glob("env/lib/*/site-packages")
    (libraries,) = student.directory.glob("env/lib/*/site-packages")
    (own_packages / "libraries.pth").write_text(str(libraries))
    check_package(sandbox)
    assert (own_packages / "analysis/_source" / source.GUIDE).exists()


@pytest.mark.long
def test_a_wheel_builds_the_whole_book(repository, tmp_path):
    sandbox = Sandbox(tmp_path)
    sandbox.run_command("python", "-m", "pip", "wheel", "--no-deps", repository)
    sandbox.install(tmp_path / source.wheel())
    printed = sandbox.run_command("compendium", "book", "--out", "book", with_quarto=True)
    assert "results are as expected" in printed
    for name in ("chapters/radon.html", "borrowing-strength.pdf", "notebooks/mcmc.ipynb"):
        assert (tmp_path / "book" / name).stat().st_size > 10_000


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("eda", "residents of Nevada"),
        mark_long("prediction", "counties of Minnesota"),
    ],
)
def test_quarto_renders_a_chapter_by_itself(repository, name, words):
    run_command(BIN / "quarto", "render", f"chapters/{name}.qmd", "--to", "html", cwd=repository)
    page = (repository / f"_book/chapters/{name}.html").read_text()
    assert words in page
    assert "{python}" not in page
    assert "np.int64(" not in page
    assert "assert" not in page
