"""Reads named columns of numbers from a user's file: delimited text, Parquet or MAT."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
from numpy.typing import NDArray
from pyarrow import compute, parquet
from pyarrow import csv as arrow_csv

from fcs.errors import InputError

MAX_FILE_BYTES = 4 * 2**30
TOP_ROWS = 200  # the rows that are searched for the header and the number format
SEPARATORS = ",;\t|"
BATCH_BYTES, BATCH_ROWS = 2**22, 2**16
NUMBER = re.compile(r"[-+]?[\d.,]*\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)

Array = NDArray[np.float64]


@dataclass
class Source:
    """A file whose columns are known, and whose numbers are yet to be read. Names are in lower case."""

    path: Path
    names: list[str]
    rows: int  # an estimate, for text
    batches: Callable[[list[str]], Iterator[dict[str, Array]]]
    units: dict[str, str] = field(default_factory=dict)  # as far as the file states them
    texts: dict[str, str] = field(default_factory=dict)  # text metadata that `hil export` stored
    notes: list[str] = field(default_factory=list)  # notes on what was left out

    def read(self, wanted: Collection[str], most_rows: int, every: int = 1) -> dict[str, Array]:
        """Read the `wanted` columns that the file has, keeping one row in `every`.

        An empty cell is NaN, and empty rows are skipped.
        """
        parts: dict[str, list[Array]] = {name: [np.empty(0)] for name in self.names if name in wanted}
        count = 0
        for batch in self.stream(list(parts)):
            for name, values in batch.items():
                parts[name].append(values[-count % every :: every].copy())
            if (count := count + len(values)) > most_rows * every:
                raise InputError(f"{self.path}: it has more than the limit of {most_rows:,} rows")
        return {name: np.concatenate(parts.pop(name)) for name in list(parts)}

    def stream(self, names: list[str]) -> Iterator[dict[str, Array]]:
        if twice := {name for name in names if self.names.count(name) > 1}:
            raise InputError(f"{self.path}: more than one column is named {min(twice)}")
        try:
            for batch in self.batches(names) if names else ():
                filled = ~np.all([np.isnan(values) for values in batch.values()], axis=0)
                yield {name: values[filled] for name, values in batch.items()}
        except (pyarrow.ArrowException, csv.Error) as error:
            raise InputError(f"{self.path}: {error}") from None


def open_source(path: Path, expected: Collection[str]) -> Source:
    """Open a data file. In text, the header is the first row with the most of the `expected` names."""
    kinds = {".parquet": _parquet, ".mat": _mat} | dict.fromkeys((".csv", ".tsv", ".txt", ".dat"), _text)
    if path.suffix.lower() not in kinds:
        raise InputError(f"{path}: expected a file that ends in {', '.join(kinds)}")
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES / 2**30:g} GiB")
        source = kinds[path.suffix.lower()](path, expected)
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    except (pyarrow.ArrowException, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None
    if not set(source.names) & set(expected):
        found = ", ".join(source.names)[:80]
        raise InputError(
            f"{path}: no header row names the columns, such as {next(iter(expected))}; it starts {found!r}"
        )
    return source


def plain(name: str) -> str:
    return name.strip().strip('"').lower()


def _parquet(path: Path, expected: Collection[str]) -> Source:
    file = parquet.ParquetFile(path)
    schema = file.schema_arrow
    spelt = {plain(name): name for name in schema.names}

    def batches(names: list[str]) -> Iterator[dict[str, Array]]:
        for batch in file.iter_batches(BATCH_ROWS, columns=[spelt[name] for name in names]):
            yield {name: _numbers(path, name, batch[spelt[name]]) for name in names}

    texts = {key.decode(): text.decode(errors="replace") for key, text in (schema.metadata or {}).items()}
    return Source(path, list(map(plain, schema.names)), file.metadata.num_rows, batches, texts=texts)


def _mat(path: Path, expected: Collection[str]) -> Source:
    """Open a MAT file, in which each column is a variable."""
    from scipy.io import loadmat, whosmat
    from scipy.io.matlab import MatReadError

    def load(read: Callable[..., Any], **options: Any) -> Any:
        try:
            return read(path, **options)
        except (MatReadError, ValueError, NotImplementedError, OSError) as error:
            raise InputError(
                f"{path}: cannot be read as a MAT file of version 7 or earlier: {error}"
            ) from None

    listed = load(whosmat)
    vectors = [
        (name, max(shape))
        for name, shape, kind in listed
        if min(shape) == 1 and kind not in ("char", "struct", "cell")
    ]
    vectors = [(name, length) for name, length in vectors if length > 1]
    spelt = {plain(name): name for name, _ in vectors}

    def batches(names: list[str]) -> Iterator[dict[str, Array]]:
        found = load(loadmat, variable_names=[spelt[name] for name in names], squeeze_me=True)
        if len({len(found[spelt[name]]) for name in names}) > 1:
            raise InputError(f"{path}: its variables {', '.join(names)} are not of one length")
        for first in range(0, len(found[spelt[names[0]]]), BATCH_ROWS):
            yield {name: found[spelt[name]][first : first + BATCH_ROWS].astype(float) for name in names}

    strings = [name for name, _, kind in listed if kind == "char"]
    texts = {name: str(text) for name, text in load(loadmat, variable_names=strings, squeeze_me=True).items()}
    rows = max((length for _, length in vectors), default=0)
    return Source(path, [plain(name) for name, _ in vectors], rows, batches, texts=texts)


def _text(path: Path, expected: Collection[str]) -> Source:
    with path.open("rb") as file:
        raw = list(islice(file, TOP_ROWS)) or [b""]
    top = [line.decode("utf-8-sig").lstrip("#% ").rstrip("\r\n") for line in raw]

    def cells_of(line: str, separator: str) -> list[str]:
        cells = line.split() if separator == " " else next(csv.reader([line], delimiter=separator), [])
        return list(map(plain, cells))

    def separator_of(line: str) -> str:
        return max(" " + SEPARATORS, key=lambda mark: line.count(mark) if mark != " " else 0.5)

    def known_names(number: int) -> int:
        return len(set(cells_of(top[number], separator_of(top[number]))) & set(expected))

    above = max(range(len(top)), key=known_names)
    separator = separator_of(top[above])
    names, first, units = cells_of(top[above], separator), above + 1, dict[str, str]()
    while first < len(top) and not any(map(NUMBER.fullmatch, (cells := cells_of(top[first], separator)))):
        first, units = first + 1, units or dict(zip(names, cells, strict=False))
    if (
        first < len(top)
        and cells
        and sum(not NUMBER.fullmatch(cell) for cell in cells if cell not in ("", "nan")) > len(cells) / 2
    ):
        first, units = first + 1, dict(zip(names, cells, strict=False))  # a units row, with some units of 1
    # If no data row has a decimal point, take commas to be decimal separators.
    commas = separator != "," and not any("." in line for line in top[first:])
    # Some loggers end each row with a separator, and some only the header.
    while names and not names[-1]:
        names.pop()
    start, notes = sum(map(len, raw[:first])), list[str]()

    def batches(wanted: list[str]) -> Iterator[dict[str, Array]]:
        notes.clear()
        with path.open("rb") as file:
            file.seek(start)
            while block := file.read(BATCH_BYTES) + file.readline():
                last = block.rpartition(b"\n")[2].decode(errors="replace")
                if last.strip() and len(cells_of(last, separator)) < len(names):
                    block = block.rpartition(b"\n")[0]
                    notes.append("its last line is cut short, and is left out")
                if table := _parsed(block, separator, names, wanted):
                    yield {name: _numbers(path, name, table[name], commas=commas) for name in wanted}

    row_bytes = max(sum(map(len, raw[first:])) / max(len(raw) - first, 1), 1)
    return Source(path, names, round((path.stat().st_size - start) / row_bytes), batches, units, notes=notes)


def _parsed(block: bytes, separator: str, names: list[str], wanted: list[str]) -> Any:
    """Parse `block` into an Arrow table of strings, or return None if it has no rows."""
    if b"#" in block:
        block = re.sub(rb"(?m)^[ \t]*#.*\n?", b"", block)
    if separator == " ":
        block = b"\n".join(b" ".join(line.split()) for line in block.splitlines())
    elif (mark := separator.encode()) + b"\n" in block or mark + b"\r" in block or block.endswith(mark):
        block = b"\n".join(_without_spare_cells(line, mark, len(names)) for line in block.splitlines())
    if not block.strip():
        return None
    return arrow_csv.read_csv(
        io.BytesIO(block),
        arrow_csv.ReadOptions(column_names=names),
        arrow_csv.ParseOptions(
            delimiter=separator,
            invalid_row_handler=lambda row: "error" if row.text.strip()[:1] not in ("", "#", "%") else "skip",
        ),
        arrow_csv.ConvertOptions(
            include_columns=wanted,
            column_types=dict.fromkeys(wanted, "string"),
            null_values=["", " "],
            strings_can_be_null=True,
        ),
    )


def _without_spare_cells(line: bytes, separator: bytes, count: int) -> bytes:
    """Remove empty trailing cells beyond the `count` that the header names."""
    spare = line.count(separator) + 1 - count
    return line[:-spare] if spare > 0 and line.endswith(spare * separator) else line


def _numbers(path: Path, name: str, column: Any, *, commas: bool = False) -> Array:
    try:
        if pyarrow.types.is_string(column.type):
            column = compute.utf8_trim_whitespace(column)
            column = compute.replace_substring(column, ",", ".") if commas else column
        return np.asarray(column.cast("double").to_numpy(zero_copy_only=False), np.float64)
    except pyarrow.ArrowException as error:
        raise InputError(f"{path}: column {name}: {error}; numbers are written like -1234.5") from None
