"""Columns with their units, for Arrow and pandas."""

from collections.abc import Mapping
from typing import Any

from fcs.errors import InputError


def with_units(schema: Any, units: Mapping[str, str], about: Mapping[str, str]) -> Any:
    """Return the Arrow schema with a `unit` in each field's metadata, and `about` in its own."""
    import pyarrow

    fields = (field.with_metadata({"unit": units.get(field.name, "")}) for field in schema)
    return pyarrow.schema(fields, metadata=dict(about))


def as_data_frame(columns: Mapping[str, Any], units: Mapping[str, str], about: Mapping[str, str]) -> Any:
    try:
        import pandas
    except ImportError:
        raise InputError('to_pandas needs pandas; in a clone, run: pip install ".[pandas]"') from None
    frame = pandas.DataFrame(columns)
    frame.attrs = {"units": {name: units.get(name, "") for name in columns}, **about}
    return frame
