"""The values of a formula's variables: in the fitted rows, and coded alike in any others."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from analysis import columns
from analysis.errors import InputError
from analysis.multilevel.formula.expressions import Expression
from analysis.multilevel.formula.functions import Coded

type Value = (
    Coded | np.ndarray | dict[str, np.ndarray]
)  # categories, numbers, or a basis of columns


class Variables:
    """`data` are the fitted rows, already checked. It learns their means, knots and labels."""

    def __init__(self, data: pd.DataFrame) -> None:
        self.data = data
        self._memory: dict[Expression, dict] = defaultdict(dict)
        self._labels: dict[Expression, pd.Index | None] = {}
        self._rowwise: set[Expression] = set()
        self._logical: set[Expression] = set()

    def raw(self, variable: Expression, frame: pd.DataFrame) -> object:
        """What the expression gives, before it is taken for numbers or for categories."""
        names = [name for name in variable.names if name in variable.columns or name in self.data]
        if frame is not self.data:
            columns.require(frame, names)
        if variable.column:
            return frame[variable.column]
        if frame is not self.data and variable not in self._rowwise:
            self._require_rowwise(variable, names)
        return self._evaluate(variable, names, frame)

    def series(self, variable: Expression, frame: pd.DataFrame) -> pd.Series:
        value = self.raw(variable, frame)
        value = value.labels if isinstance(value, Coded) else value
        if getattr(value, "ndim", 1) > 1 or isinstance(value, dict):
            raise InputError(f"{variable.name} must be one column.")
        return _as_series(value, frame).rename(variable.name)

    def numbers(self, variable: Expression, frame: pd.DataFrame) -> np.ndarray:
        return columns.numbers(self.series(variable, frame).to_frame(), variable.name)

    def predictors(self, variables: Iterable[Expression], frame: pd.DataFrame) -> dict[str, Value]:
        return {variable.name: self._predictor(variable, frame) for variable in variables}

    def _predictor(self, variable: Expression, frame: pd.DataFrame) -> Value:
        value, name = self.raw(variable, frame), variable.name
        if isinstance(value, dict) or getattr(value, "ndim", 1) == 2:
            basis = value if isinstance(value, dict) else dict(enumerate(np.asarray(value).T, 1))
            return {str(k): np.asarray(v, float) for k, v in basis.items() if "__" not in str(k)}
        coded = value if isinstance(value, Coded) else None
        column = _as_series(coded.labels if coded else value, frame).rename(name)
        if variable not in self._labels:
            if not coded and infer_dtype(column) == "boolean":
                self._logical.add(variable)
            is_labels = bool(coded) or variable in self._logical
            is_labels = is_labels or _holds_labels(column, variable.text)
            self._labels[variable] = columns.categories(column).categories if is_labels else None
        if (fitted := self._labels[variable]) is None:
            if columns.holds_numbers(column):
                return column.to_numpy(float, na_value=np.nan)
            return columns.numbers(column.to_frame(), name, yes_and_no=False)
        own = columns.categories(column)
        columns.refuse(frame, own.codes < 0, name, "is undefined")
        codes = columns.positions(own.categories, fitted)[own.codes]
        if (codes < 0).any():
            stray = own.categories.tolist()[own.codes[codes.argmin()]]
            columns.refuse(frame, codes < 0, name, f"has {stray!r}, which the fit never saw,")
        labels = pd.Series(pd.Categorical.from_codes(codes, fitted))
        kind = "logical" if variable in self._logical else "factor"
        return Coded(labels, coded.contrasts if coded else None, kind)

    def _evaluate(self, variable: Expression, names: list[str], frame: pd.DataFrame) -> object:
        with np.errstate(all="ignore"):  # what is undefined is refused later, with its row
            typed = {name: _typed(frame[name], self.data[name]) for name in names}
            return variable.evaluate(typed, self._memory[variable], frame.index)

    def _require_rowwise(self, variable: Expression, names: list[str]) -> None:
        """A rank or a lag can be fitted, but in new rows would depend on the rows beside them."""

        def as_table(frame: pd.DataFrame) -> pd.DataFrame:
            value = self._evaluate(variable, names, frame)
            value = value.labels if isinstance(value, Coded) else value
            return pd.DataFrame(dict(value) if isinstance(value, dict) else np.asarray(value))

        whole = as_table(self.data)
        for some in (slice(None, None, -2), slice(1, 2)):
            part, expected = as_table(self.data.iloc[some]).to_numpy(), whole.to_numpy()[some]
            if not (
                np.allclose(part, expected) if part.dtype == float else (part == expected).all()
            ):
                raise InputError(
                    f"{variable.name} depends on the other rows, so new rows cannot be predicted. "
                    "Make it a column of the data, or use center(x), scale(x) or ave(x, group)."
                )
        self._rowwise.add(variable)


def _as_series(value: object, frame: pd.DataFrame) -> pd.Series:
    if isinstance(value, pd.Series):
        return value.set_axis(frame.index)
    return pd.Series(
        np.asarray(value) if np.iterable(value) and not isinstance(value, str) else value,
        frame.index,
    )


def _is_span(column: pd.Series) -> bool:
    return column.dtype.kind == "m" or infer_dtype(column) == "timedelta"


def _is_time(column: pd.Series) -> bool:
    return columns.holds_dates(column) or _is_span(column)


def _typed(column: pd.Series, fitted: pd.Series) -> pd.Series:
    """A column as arithmetic needs it, whatever type it was stored in."""
    if columns.holds_numbers(column):
        kind: type = {"boolean": bool, "integer": np.int64}.get(infer_dtype(column), float)
        # The longest codes fit neither in 64 signed bits nor in a float.
        kind = object if kind is np.int64 and column.max() >= 2**63 else kind
        return pd.Series(column.to_numpy(kind), column.index, name=column.name)
    if _is_time(fitted):
        is_span = _is_span(fitted)
        values = pd.Series(column.to_numpy(), column.index, name=column.name)
        return pd.to_timedelta(values) if is_span else pd.to_datetime(values).dt.tz_localize(None)
    if isinstance(fitted.dtype, pd.CategoricalDtype):
        is_known = column.isin(fitted.cat.categories).all()
        return column.astype(object).astype(fitted.dtype) if is_known else column
    return column.astype(object)


def _holds_labels(column: pd.Series, written: str) -> bool:
    """Text is categories, unless it looks like numbers that were spoilt on their way here."""
    name = str(column.name)
    if columns.holds_numbers(column):
        return False
    if _is_time(column):
        raise InputError(
            f"Column {name!r} holds dates or times. Write as.numeric({written}) for a trend by "
            f"the day, or C({written}) for categories."
        )
    if isinstance(column.dtype, pd.CategoricalDtype) or "dictionary" in str(column.dtype):
        return True
    counts = column.astype(str).value_counts()
    is_number = pd.to_numeric(counts.index.str.strip(), errors="coerce").notna()
    if is_number.all():
        raise InputError(
            f"Column {name!r} holds numbers stored as text. Write as.numeric({written}), or "
            f"C({written}) to treat each value as a category."
        )
    if counts[is_number].sum() >= counts[~is_number].sum():
        stray = column.astype(str).isin(counts.index[~is_number]).to_numpy()
        problem = f"holds numbers, but has {column[stray].iloc[0]!r}"
        hint = f"If they are categories, write C({written})."
        columns.refuse(column.to_frame(), stray, name, problem, hint)
    return True
