"""Open a file within the limits of size, and hand it to the reader of its format."""

import bz2
import gzip
import io
import lzma
from pathlib import Path, PurePath
from typing import IO
from zipfile import ZipFile

from analysis.errors import InputError
from analysis.tables import text, typed, workbooks
from analysis.tables.grids import Grid, Wanted

MAX_MEGABYTES, MAX_WORKBOOK_MEGABYTES, MAX_UNPACKED_WORKBOOK_MEGABYTES = 500, 100, 1000
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
READABLE = dict.fromkeys(WORKBOOKS, "a workbook") | {
    ".parquet": "a Parquet file",
    ".pq": "a Parquet file",
    ".sav": "an SPSS file",
    ".zsav": "an SPSS file",
    ".dta": "a Stata file",
    ".sas7bdat": "a SAS file",
    ".rds": "an R data frame",
}
UNREADABLE = {
    "an R workspace": ".rdata .rda",
    "an SPSS portable file": ".por",
    "a SAS transport file": ".xpt",
    "a MATLAB file": ".mat",
    "a Numbers spreadsheet": ".numbers",
    "an Arrow file": ".feather .arrow",
    "an HDF5 or NetCDF file": ".h5 .hdf5 .nc",
    "a Python pickle": ".pkl .pickle",
    "a database": ".db .sqlite .mdb .accdb .dbf",
    "a JSON file": ".json .jsonl",
    "an XML or HTML file": ".xml .html .htm",
    "a PDF file": ".pdf",
    "a Word document": ".doc .docx",
    "an archive": ".7z .rar .tar .tgz .zst",
}
# By their first bytes, because the name of an .rds file does not say how it is compressed.
COMPRESSED = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ": lzma}


def grid(path: Path, wanted: Wanted, sheet: str, encoding: str) -> Grid:
    if not path.is_file():
        raise InputError(f"There is no file {path.absolute()}.")
    kind = "a compressed file"
    try:
        _check_size(path.name, path.stat().st_size, MAX_MEGABYTES)
        data, suffix = _unpacked(path)
        _refuse_unreadable(path.name, suffix, data, encoding)
        kind = READABLE.get(suffix, "text")
        if suffix in WORKBOOKS:
            _check_workbook(path.name, data)
            return workbooks.read(data, suffix, wanted, sheet)
        if suffix in (".parquet", ".pq"):
            return typed.grid(typed.parquet(data, wanted), kind)
        if suffix == ".rds":
            return typed.grid(typed.rds(data, wanted, encoding), kind)
        if suffix in READABLE:
            return typed.grid(typed.spss_stata_or_sas(data, suffix, wanted, encoding), kind)
        return text.read(data, wanted, encoding)
    except PermissionError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}.") from None
    except InputError, ImportError:
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        reason = str(error).rstrip(".") or "it is damaged"
        raise InputError(f"{path.name} cannot be read as {kind}: {reason}.") from error


def _unpacked(path: Path) -> tuple[bytes, str]:
    """The file's bytes without their compression, and the suffix that says what they are."""
    data, name = path.read_bytes(), PurePath(path.name.lower())
    if name.suffix == ".zip":
        with ZipFile(path) as archive:
            inside = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
            if len(inside) != 1:
                raise InputError(f"{path.name} holds {len(inside)} files. Unpack the one to read.")
            data, name = _within_limit(path, archive.open(inside[0])), PurePath(inside[0].lower())
    for mark, module in COMPRESSED.items():
        if data.startswith(mark):
            data = _within_limit(path, module.open(io.BytesIO(data)))
    return data, PurePath(name.stem if name.suffix in (".gz", ".bz2", ".xz") else name).suffix


def _within_limit(path: Path, stream: IO[bytes]) -> bytes:
    with stream:
        data = stream.read(int(MAX_MEGABYTES * 1e6) + 1)
    _check_size(f"{path.name}, unpacked,", len(data), MAX_MEGABYTES)
    return data


def _check_workbook(name: str, data: bytes) -> None:
    _check_size(name, len(data), MAX_WORKBOOK_MEGABYTES)
    if data.startswith(b"PK"):  # a zip archive, as all are but .xls
        size = sum(part.file_size for part in ZipFile(io.BytesIO(data)).infolist())
        _check_size(f"{name}, unpacked,", size, MAX_UNPACKED_WORKBOOK_MEGABYTES)


def _check_size(name: str, size: int, megabytes: float) -> None:
    if size > megabytes * 1e6:
        raise InputError(f"{name} is past the limit of {megabytes:,} MB. Keep only what is needed.")


def _refuse_unreadable(name: str, suffix: str, data: bytes, encoding: str) -> None:
    kinds = [kind for kind, suffixes in UNREADABLE.items() if suffix in suffixes.split()]
    if suffix not in READABLE and b"\0\0\0" in data[:100_000] and not encoding:
        kinds.append("not text but a binary file")
    if kinds:
        raise InputError(
            f"{name} is {kinds[0]}, which cannot be read. Save the table as CSV, or in the format "
            f"of one of these endings: {', '.join(READABLE)}."
        )
