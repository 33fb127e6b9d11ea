"""The files that state a version agree with each other and with the environment."""

import platform
from importlib.metadata import version

import pytest
import yaml
from IPython.core.inputtransformer2 import TransformerManager
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from runs import command

from analysis.book import notebook, source
from analysis.paths import ROOT

PROJECT = source.project()["project"]


def read_pins():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pairs = [line.split("==") for line in lines if not line.startswith("#")]
    return {canonicalize_name(name): pinned for name, pinned in pairs}


def test_every_file_requires_the_python_that_runs_the_tests():
    required = (ROOT / ".python-version").read_text().strip()
    programs = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    assert f"python={required}" in programs
    assert source.get_python_version() == required
    assert platform.python_version() in SpecifierSet(PROJECT["requires-python"])


def test_every_library_is_installed_at_a_pinned_release_that_meets_its_requirement():
    pins = read_pins()
    lab = PROJECT["optional-dependencies"]["lab"]
    development = source.project()["dependency-groups"]["dev"]
    for requirement in map(Requirement, [*PROJECT["dependencies"], *lab, *development]):
        pinned = pins[canonicalize_name(requirement.name)]
        assert version(requirement.name) == pinned
        assert requirement.specifier.contains(pinned, prereleases=False)


def test_the_environment_has_jupyterlab():
    assert command("jupyter", "lab", "--version").stdout.strip() == read_pins()["jupyterlab"]


def test_the_citation_describes_this_package():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text())
    assert citation["version"] == PROJECT["version"]
    assert " AND ".join(citation["license"]) == PROJECT["license"]


@pytest.mark.parametrize("kernel_version", ["3.1.4", "3.13.9", "3.15.1"])
def test_the_install_cell_names_a_wrong_python(kernel_version, monkeypatch):
    chapter = source.read("radon")
    cells = notebook.for_readers(notebook.create(chapter), chapter, solutions=False).cells
    (cell,) = [cell for cell in cells if cell.id == "install"]
    code = TransformerManager().transform_cell(cell.source)
    exec(code, {})
    monkeypatch.setattr(platform, "python_version", lambda: kernel_version)
    with pytest.raises(RuntimeError, match=f"needs Python 3.14, and .* Python {kernel_version}"):
        exec(code, {})
