"""A command replaces only its own earlier output, and says early when it cannot write."""

import csv
import errno
import json
import os
import shutil
from types import SimpleNamespace

import pytest
from runs import command, compendium, results, snapshot

from analysis import InputError
from analysis.book import manifest, publish, rerun, source, sweep
from analysis.book.manifest import Owner

RADON, PREDICTION = source.read("radon"), source.read("prediction")


@pytest.fixture
def produced(monkeypatch):
    """Stands in for running a chapter, and lists the runs that were started."""
    started = []

    def produce(chapter, values, staged, *, solutions, progress=False):
        started.append(values)
        (staged / "results.json").write_text(json.dumps({"parameters": values}))
        (staged / f"{chapter.stem(solutions=solutions)}.ipynb").write_text(f"{values} {solutions}")
        return {"answer": -len(started)}

    monkeypatch.setattr(rerun, "produce", produce)
    return started


def run(chapter, out, solutions=False, force=False, **values):
    rerun.run(chapter, values, out, solutions=solutions, force=force)


def swept(chapter, out, name, *values, solutions=False, **others):
    runs = [others | {name: value} for value in values]
    sweep.sweep(chapter, name, runs, out, solutions=solutions, force=False)
    with (out / "sweep.csv").open() as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (lambda out: run(RADON, out), lambda out: run(PREDICTION, out), "the radon report"),
        (lambda out: run(RADON, out, True), lambda out: run(RADON, out), "has the solutions"),
        (lambda out: compendium("notebooks", out), lambda out: run(RADON, out), "the notebooks"),
        (
            lambda out: swept(RADON, out, "seed", 1),
            lambda out: swept(RADON, out, "state", "PA"),
            "the sweep of seed in radon",
        ),
        (
            lambda out: swept(RADON, out, "seed", 1),
            lambda out: swept(PREDICTION, out, "seed", 2),
            "the sweep of seed in radon",
        ),
        (
            lambda out: swept(RADON, out, "seed", 1, solutions=True),
            lambda out: swept(RADON, out, "seed", 1),
            "has the solutions",
        ),
        (
            lambda out: swept(RADON, out, "formula", "y ~ a + b"),
            lambda out: swept(RADON, out, "formula", "y ~ a * b"),
            "would share a folder",
        ),
        (
            lambda out: (out / "draws.nc").write_text("mine"),
            lambda out: run(source.read("your-data"), out),
            "not written by compendium",
        ),
    ],
)
def test_other_output_stops_a_run_before_it_starts(first, second, message, produced, tmp_path):
    first(tmp_path)
    before, started = snapshot(tmp_path), len(produced)
    with pytest.raises(InputError, match=message):
        second(tmp_path)
    assert (snapshot(tmp_path), len(produced)) == (before, started)


def test_notebooks_do_not_replace_an_executed_one(produced, tmp_path):
    run(RADON, tmp_path)
    assert "the radon report" in command("compendium", "notebooks", tmp_path).stderr


def test_a_report_replaces_its_earlier_self_and_force_deletes_nothing(produced, tmp_path):
    run(RADON, tmp_path, state="PA")
    run(RADON, tmp_path, solutions=True, state="ND")
    assert results(tmp_path)["parameters"] == {"state": "ND"}
    run(PREDICTION, tmp_path, force=True)
    assert "ND" in (tmp_path / "radon-key.ipynb").read_text()


def test_a_second_sweep_adds_to_the_first_and_shows_how_they_differ(produced, tmp_path):
    swept(RADON, tmp_path, "state", "AZ", seed=1)
    swept(RADON, tmp_path, "state", "PA", seed=1)
    rows = swept(RADON, tmp_path, "state", "PA", seed=2)
    assert rows == [
        {"state": "AZ", "answer": "-1", "parameter.seed": "1"},
        {"state": "PA", "answer": "-3", "parameter.seed": "2"},
    ]
    assert results(tmp_path / "state=AZ")["parameters"]["seed"] == 1


def as_release_0_1_0_wrote(out, owner, files):
    for name, text in files.items():
        (out / name).parent.mkdir(exist_ok=True)
        (out / name).write_text(text)
    saved = {name: {"owner": owner, "sha256": manifest.sha256(out / name)} for name in files}
    (out / manifest.NAME).write_text(json.dumps(saved))


@pytest.mark.parametrize(("code", "is_key"), [('"assert x"', True), ('"x = 1"', False)])
def test_a_report_of_release_0_1_0_is_known_for_what_it_is(code, is_key, produced, tmp_path):
    as_release_0_1_0_wrote(tmp_path, "run", {"radon.ipynb": code, "results.json": "{}"})
    owners = {entry.owner for entry in manifest.read(tmp_path).values()}
    assert owners == {Owner("radon report", is_key)}
    run(RADON, tmp_path, solutions=is_key)
    assert len(produced) == 1


def test_a_sweep_of_release_0_1_0_is_added_to(produced, tmp_path):
    files = {"sweep.csv": "state,answer\nAZ,0.5\n", "state=AZ/radon.ipynb": ""}
    as_release_0_1_0_wrote(tmp_path, "sweep of state", files)
    assert [row["answer"] for row in swept(RADON, tmp_path, "state", "PA")] == ["0.5", "-1"]
    assert (tmp_path / "state=AZ/radon.ipynb").exists()


def test_publishing_removes_only_its_own_stale_files(tmp_path):
    def stage(name, *files):
        (tmp_path / name).mkdir()
        for file in files:
            (tmp_path / name / file).write_text(name)
        return tmp_path / name

    out = stage("out", "theirs")
    publish.publish(stage("first", "kept", "stale", "edited"), out, lambda _: Owner("book"))
    (out / "edited").write_text("changed")
    publish.publish(stage("second", "kept"), out, lambda _: Owner("book"))
    assert {path.name for path in out.iterdir()} == {"theirs", "kept", "edited", manifest.NAME}


@pytest.mark.parametrize("text", ["", "{", "[]", '{"a": 1}', '{"a": {"owner": 1}}', "\udcff"])
def test_a_damaged_manifest_is_named_at_once(text, produced, tmp_path):
    (tmp_path / manifest.NAME).write_text(text, errors="surrogateescape")
    with pytest.raises(InputError, match=r"\.compendium\.json is damaged"):
        run(RADON, tmp_path)
    assert not produced


def test_a_full_disk_and_a_read_only_folder_are_named_at_once(produced, monkeypatch, tmp_path):
    def read_only(**_):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    with pytest.raises(InputError, match="is full"):
        run(RADON, tmp_path / "new")
    monkeypatch.setattr(publish.tempfile, "TemporaryFile", read_only)
    with pytest.raises(InputError, match=r"Cannot write in .*Read-only"):
        run(RADON, tmp_path / "new")
    assert not produced
