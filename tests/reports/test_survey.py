import numpy as np
import pandas as pd
import pytest

from analysis import datasets
from analysis.errors import InputError
from analysis.reports import survey

ROWS = [
    ("01001", 0, 2.0),
    ("27001", 1, 0.0),
    ("42001", 3, 5.0),
    ("18001", 0, 1.0),
    ("27001", 9, 1.0),
    ("27001", None, 1.0),
    ("27001", 0, None),
    ("25025", 0, 1.0),  # uranium of zero
    ("02020", 0, 1.0),  # not in the uranium file
]


def saved(folder, rows):
    pd.DataFrame(rows, columns=["FIPS", "Floor", "radon"]).to_csv(folder / "homes.csv", index=False)
    return str(folder / "homes.csv")


def test_the_shipped_survey_accounts_for_every_home():
    data = survey.load()
    raw = pd.read_csv(datasets.RAW / "srrs2.dat", usecols=["state"])
    assert len(data.homes) + data.left_out.sum() == (raw.state != "R5").sum()
    assert (data.homes.state == "Minnesota").sum() == 919
    assert (data.counties.state == "Minnesota").sum() == 87
    assert "Nantucket (MA)" in set(data.no_uranium.name)  # although no home there was measured
    assert data.counties.name.is_unique and not data.counties.county.is_unique


def test_a_file_is_coded_and_its_unusable_homes_are_counted(tmp_path):
    data = survey.load(saved(tmp_path, ROWS))
    assert data.homes.state.tolist() == ["Alabama", "Minnesota", "Pennsylvania", "Indiana"]
    assert data.homes.basement.tolist() == [1, 0, 0, 1]
    assert np.exp(data.homes.log_radon).tolist() == pytest.approx([2, 0.1, 5, 1])
    reasons = {survey.NO_URANIUM: 2, survey.NO_FLOOR: 2, survey.NO_READING: 1}
    assert data.left_out.to_dict() == reasons
    assert data.lost_states == ["Alaska", "Massachusetts"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("99001", 0, 1.0), "'fips' is not the code of a US county in row 11"),
        (("27001", -1, 1.0), "'floor' is not 0 .* in row 11"),
        (("27001", 0, -2.0), "'radon' is negative in row 11"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, message):
    with pytest.raises(InputError, match=message):
        survey.load(saved(tmp_path, [*ROWS, row]))


def test_every_county_on_the_map_is_either_used_or_named_as_left_out(tmp_path):
    data = survey.load(saved(tmp_path, [*ROWS, ("08001", 0, 1.0)]))
    colorado = {fips for fips in datasets.place_names("counties").index if fips // 1000 == 8}
    assert colorado <= {*data.counties.index, *data.no_uranium.index}
    assert "Broomfield" in set(data.no_uranium.county)  # newer than the uranium file


def test_too_few_states_are_refused(tmp_path):
    with pytest.raises(InputError, match="in 4 states, but has 3"):
        survey.load(saved(tmp_path, ROWS[1:]))
