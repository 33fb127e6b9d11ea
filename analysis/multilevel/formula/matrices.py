"""The model matrix of some terms: built by formulaic, checked, and freed of empty cells."""

import math
from collections.abc import Sequence
from itertools import islice, product

import formulaic
import numpy as np
import pandas as pd
from formulaic.errors import FormulaicError
from formulaic.parser.types import Factor, Term
from formulaic.transforms import C

from analysis import columns
from analysis.errors import InputError
from analysis.multilevel.formula.functions import Coded
from analysis.multilevel.formula.grammar import Product
from analysis.multilevel.formula.variables import Value

MAX_COLUMNS = 200
MAX_CELLS = 200_000_000  # rows times columns: 1.6 GB
COLLINEAR = 1e-10  # the share of a column's length that must be its own
Values = dict[str, Value]


class Matrix:
    """`fitted` is the matrix of the fitted rows, and `root` the R of its QR decomposition.

    Each column has its name in `names` and its term in `terms`.
    """

    def __init__(self, products: Sequence[Product], values: Values, frame: pd.DataFrame) -> None:
        _check_size(products, values, len(frame))
        for name in {"1", "Intercept"} & set(values):
            raise InputError(f"Rename the column {name!r}: that name stands for the intercept.")
        terms = [
            Term([Factor(part.name, eval_method="lookup") for part in parts])
            if parts
            else Term([Factor("1", eval_method="literal")])
            for parts in products
        ]
        formula = formulaic.Formula(terms)
        self._spec = formulaic.ModelSpec(formula, na_action="ignore", output="numpy")
        whole = self._build(values, frame)
        names = self._names
        term_of = {
            k: p for p, t in zip(products, terms, strict=True) for k in self._spec.term_indices[t]
        }
        self._kept = list(range(len(names)))
        self._empty: dict[str, list[str]] = {}  # the columns dropped for each empty cell
        self.root = self._whole_root = triangular_root(whole)
        while (k := _first_redundant(self.root)) is not None:
            column = self._kept[k]
            if not (cells := empty_cells(term_of[column], values)):
                self._refuse(k, whole[:, column], len(frame))
            self._empty.setdefault(cells, []).append(names[self._kept.pop(k)])
            self.root = triangular_root(self._whole_root[:, self._kept])
        self.fitted = whole if not self._empty else np.asfortranarray(whole[:, self._kept])
        self.names, self.terms = [names[k] for k in self._kept], [term_of[k] for k in self._kept]

    @property
    def notes(self) -> list[str]:
        return [
            f"No row has {cells}, so {', '.join(map(repr, names))} cannot be estimated and "
            f"{'is' if len(names) == 1 else 'are'} left out."
            for cells, names in self._empty.items()
        ]

    @property
    def constant(self) -> np.ndarray:
        """Ones for the columns that add up to 1 in every row: the intercept, or a factor's."""
        each = (np.array([own == term for own in self.terms], float) for term in self.terms)
        return next(
            (own for own in each if (self.fitted @ own == 1).all()), np.zeros(len(self.terms))
        )

    def encode(self, values: Values, frame: pd.DataFrame) -> np.ndarray:
        """Other rows, coded as the fitted ones were."""
        whole = self._build(values, frame)
        if self._empty:
            # Each column in units of its own length, so that a large one cannot hide a gap.
            lengths = np.linalg.norm(self._whole_root, axis=0)
            root, rows = (m / np.where(lengths, lengths, 1) for m in (self._whole_root, whole))
            combination = np.linalg.lstsq(root[:, self._kept], root)[0]
            combination[np.abs(combination) < 1e-9] = 0
            gaps = np.abs(rows - rows[:, self._kept] @ combination)
            sizes = np.abs(rows[:, self._kept]) @ np.abs(combination)
            if (is_outside := (gaps > 1e-6 * sizes).any(1)).any():
                raise InputError(
                    f"Row {frame.index[is_outside.argmax()]} cannot be predicted: no fitted row "
                    f"has {' or '.join(self._empty)}."
                )
        return whole[:, self._kept]

    def _build(self, values: Values, frame: pd.DataFrame) -> np.ndarray:
        context = {
            name: C(value.labels, value.contrasts) if isinstance(value, Coded) else value
            for name, value in values.items()
        }
        try:
            built = self._spec.get_model_matrix(pd.DataFrame(index=range(len(frame))), context)
        except (FormulaicError, ValueError) as error:
            raise InputError(f"Cannot code the terms: {str(error).splitlines()[0]}") from None
        self._spec, matrix = built.model_spec, np.asfortranarray(built, float)
        self._names = list(self._spec.column_names)
        for name, value in values.items():
            if isinstance(value, Coded) and value.kind == "logical":  # `x`, as if it held 0 and 1
                self._names = [own.replace(f"{name}[T.True]", name) for own in self._names]
        for name, column in zip(self._names, matrix.T, strict=True):
            columns.refuse(frame, ~np.isfinite(column), name, "is infinite or undefined")
        return matrix

    def _refuse(self, k: int, column: np.ndarray, rows: int) -> None:
        names, root = [self._names[j] for j in self._kept], self.root
        if rows < len(names):
            raise InputError(f"There are {rows} rows, too few for {len(names)} fixed effects.")
        if np.ptp(column) == 0:
            raise InputError(f"Column {names[k]!r} is constant, so its effect cannot be estimated.")
        lengths = np.linalg.norm(root, axis=0)
        coefficients = np.linalg.solve(root[:k, :k], root[:k, k])
        shares = np.abs(coefficients) * lengths[:k] / lengths[k]
        others = ", ".join(repr(names[j]) for j in np.flatnonzero(shares > 1e-7).tolist())
        raise InputError(f"Column {names[k]!r} is collinear with {others}; leave one of them out.")


def triangular_root(matrix: np.ndarray) -> np.ndarray:
    """R of the QR decomposition, a cacheful of rows at a time."""
    width = matrix.shape[1]
    step = max(2**13 // width, 32 * width)
    roots = [np.linalg.qr(matrix[k : k + step], mode="r") for k in range(0, len(matrix), step)]
    root = np.linalg.qr(np.vstack([np.zeros((width, width)), *roots]), mode="r")
    return root * np.where(np.diag(root) < 0, -1, 1)[:, None]


def cells(parts: Product, values: Values) -> pd.DataFrame:
    """Those of a term's variables that sort the rows: categories, and numbers with two values."""
    found = {}
    for part in parts:
        value = values[part.name]
        if isinstance(value, Coded):
            found[part.name] = value.labels
        elif isinstance(value, np.ndarray) and len(pd.unique(value)) == 2:
            found[part.name] = pd.Series(columns.categories(pd.Series(value)))
    return pd.DataFrame(found)


def in_words(names: Sequence[str], some: Sequence[tuple]) -> str:
    """As in "kind = 'p' with arm = 'u'"."""
    each = [
        " with ".join(f"{n} = {v!r}" for n, v in zip(names, cell, strict=True)) for cell in some
    ]
    return ", or ".join(each[:5]) + (", among others" if len(each) > 5 else "")


def empty_cells(parts: Product, values: Values) -> str:
    table = cells(parts, values)
    if table.shape[1] < 2:
        return ""
    seen = set(table.drop_duplicates().itertuples(index=False, name=None))
    every = product(*(table[name].cat.categories.tolist() for name in table))
    return in_words(list(table), list(islice((cell for cell in every if cell not in seen), 6)))


def _first_redundant(root: np.ndarray) -> int | None:
    is_redundant = np.diag(root) <= COLLINEAR * np.linalg.norm(root, axis=0)
    return int(is_redundant.argmax()) if is_redundant.any() else None


def _check_size(products: Sequence[Product], values: Values, rows: int) -> None:
    """Before the matrix is built. The count is the fewest columns that the terms can have."""
    widths = {}
    for name in {part.name for parts in products for part in parts}:
        value = values[name]
        widths[name] = len(value) if isinstance(value, dict) else 1
        if isinstance(value, Coded):
            widths[name] = (levels := len(value.labels.cat.categories)) - 1
            if levels == 1:
                raise InputError(f"Column {name!r} is constant, so its effect cannot be estimated.")
            if levels > MAX_COLUMNS:
                raise InputError(
                    f"Column {name!r} has {levels:,} categories; the limit is {MAX_COLUMNS}. Use "
                    "it as a grouping factor or, if it holds dates, as a number."
                )
    width = sum(math.prod(widths[part.name] for part in parts) for parts in products)
    if not 0 < width <= MAX_COLUMNS:
        raise InputError(
            f"The formula has {width:,} fixed columns; it may have 1 to {MAX_COLUMNS}."
        )
    if width * rows > MAX_CELLS:
        raise InputError(
            f"{rows:,} rows by {width} fixed effects is past the limit of {MAX_CELLS:,} cells."
        )
