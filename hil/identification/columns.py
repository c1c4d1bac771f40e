"""Reads named columns of numbers from a user's CSV or Parquet file."""

import csv
import re
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
from pyarrow import compute, parquet
from pyarrow import csv as arrow_csv

from fcs.errors import InputError
from plant_server.vehicle.trim import Array

MAX_FILE_BYTES = 4 * 2**30
TITLE_ROWS = 30
SEPARATORS = ",;\t|"


def read_columns(path: Path, wanted: Collection[str]) -> dict[str, Array]:
    """Those of `wanted` that the file has, whatever the case of their names. Empty rows are passed over."""
    read = {".csv": _csv, ".tsv": _csv, ".txt": _csv, ".parquet": _parquet}.get(path.suffix.lower())
    if read is None:
        raise InputError(f"{path}: expected a .csv or .parquet file, or a run folder")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES / 2**30:g} GiB")
    try:
        table = read(path, wanted)
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (pyarrow.ArrowException, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None
    empty = np.all([column.is_null().to_numpy() for column in table.columns], axis=0)
    return {_plain(name): _numbers(path, name, table[name])[~empty] for name in table.column_names}


def _plain(name: str) -> str:
    return name.strip().lower()


def _chosen(path: Path, names: list[str], wanted: Collection[str]) -> list[str]:
    chosen = [name for name in names if _plain(name) in wanted]
    plain = list(map(_plain, chosen))
    if twice := {name for name in plain if plain.count(name) > 1}:
        raise InputError(f"{path}: more than one column is named {min(twice)}")
    if not chosen:
        found = ", ".join(names)[:80]
        raise InputError(
            f"{path}: no row names the columns, such as {next(iter(wanted))}; it starts {found!r}"
        )
    return chosen


def _parquet(path: Path, wanted: Collection[str]) -> Any:
    return parquet.read_table(path, columns=_chosen(path, parquet.read_schema(path).names, wanted))


def _csv(path: Path, wanted: Collection[str]) -> Any:
    with path.open(encoding="utf-8-sig", newline="") as file:
        top = list(islice(file, TITLE_ROWS + 1)) or [""]
    cells = ({_plain(cell).strip('"') for cell in re.split(f"[{SEPARATORS}]", line)} for line in top)
    above = next((number for number, found in enumerate(cells) if found & set(wanted)), 0)
    separator = max(SEPARATORS, key=top[above].count)
    names = next(csv.reader([top[above]], delimiter=separator), [])
    chosen = _chosen(path, names, wanted)
    table = arrow_csv.read_csv(
        path,
        arrow_csv.ReadOptions(skip_rows=above + 1, column_names=names),
        arrow_csv.ParseOptions(
            delimiter=separator, invalid_row_handler=lambda row: "error" if row.text.strip() else "skip"
        ),
        arrow_csv.ConvertOptions(
            include_columns=chosen,
            column_types=dict.fromkeys(chosen, "string"),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    has_points = any(compute.any(compute.match_substring(column, ".")).as_py() for column in table.columns)
    if separator == "," or has_points:
        return table
    # A flight has fractions somewhere, so with no point in the file its commas are decimal.
    return pyarrow.table([compute.replace_substring(column, ",", ".") for column in table.columns], chosen)


def _numbers(path: Path, name: str, column: Any) -> Array:
    try:
        if pyarrow.types.is_string(column.type):
            column = compute.utf8_trim_whitespace(column)
        return np.asarray(column.cast("double").to_numpy(), np.float64)
    except pyarrow.ArrowException as error:
        raise InputError(f"{path}: column {name}: {error}; numbers are written like -1234.5") from None
