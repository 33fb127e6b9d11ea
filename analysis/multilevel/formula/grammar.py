"""Split an lme4 formula into its outcome, fixed terms, offsets and group terms."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import formulaic
from formulaic.errors import FormulaicError

from analysis.errors import InputError
from analysis.multilevel.formula.expressions import BACKTICKS, NAME, QUOTED, Expression

EXAMPLE = "as in 'y ~ x + (1 | group)'"
Product = tuple[Expression, ...]  # a main effect or an interaction; the intercept is empty


class GroupTerm(NamedTuple):
    varying: tuple[Product, ...]
    factor: Product
    correlated: bool


class Formula(NamedTuple):
    outcomes: Product  # one, or the successes and failures of `cbind`
    fixed: tuple[Product, ...]
    offsets: Product
    groups: tuple[GroupTerm, ...]

    @property
    def predictors(self) -> list[Expression]:
        products = [*self.fixed, *(each for term in self.groups for each in term.varying)]
        return list(dict.fromkeys(part for product in products for part in product))

    @property
    def factors(self) -> list[Expression]:
        return list(dict.fromkeys(part for term in self.groups for part in term.factor))

    @property
    def factor_names(self) -> list[str]:
        """One for each group term."""
        return [":".join(part.name for part in term.factor) for term in self.groups]

    @property
    def columns(self) -> list[str]:
        """Those that it reads: the outcome's, the predictors', the offsets', then the groups'."""
        return list(dict.fromkeys(name for part in self.parts for name in part.columns))

    @property
    def optional(self) -> list[str]:
        """Names such as `pi` and `T`, which are constants unless the data have such a column."""
        return sorted({name for part in self.parts for name in part.names} - {*self.columns})

    @property
    def labels(self) -> list[str]:
        """The columns that it uses only as names or codes, and never as numbers."""
        computed = [part for part in self.factors if not part.column]
        parts = [*self.outcomes, *self.predictors, *self.offsets, *computed]
        return [name for name in self.columns if all(name not in p.measured for p in parts)]

    @property
    def parts(self) -> list[Expression]:
        return [*self.outcomes, *self.predictors, *self.offsets, *self.factors]


@lru_cache(maxsize=256)
def parse(text: str) -> Formula:
    masked = _masked(text)
    if masked.count("~") != 1 or not text[: masked.index("~")].strip():
        raise InputError(f"The formula needs an outcome and one '~', {EXAMPLE}.")
    left, right = text[: masked.index("~")].strip(), text[masked.index("~") + 1 :]
    outcomes = [left]
    if re.fullmatch(r"cbind\s*\(_*\)", _masked(left)):
        outcomes = _split(left[left.index("(") + 1 : -1], ",")
        if len(outcomes) != 2:
            raise InputError("cbind takes two columns, as in cbind(successes, failures).")
    fixed, offsets, groups = [], [], []
    if "|" in _masked(right):
        raise InputError(f"A group term needs its own brackets, {EXAMPLE}.")
    for product in _products(right):
        special = [part for part in product if re.match(r"\(|offset\s*\(", part)]
        if special and len(product) > 1:
            raise InputError(f"{special[0]} must be added to the other terms with '+', {EXAMPLE}.")
        if not special:
            fixed.append(tuple(map(Expression, product)))
        elif special[0].startswith("("):
            groups.append(special[0])
        else:
            offsets.append(Expression(special[0]))
    if not groups:
        raise InputError(f"The formula needs a group term in brackets, {EXAMPLE}.")
    terms = tuple(term for group in groups for term in _group_terms(group))
    return Formula(tuple(map(Expression, outcomes)), tuple(fixed), tuple(offsets), terms)


def _group_terms(bracket: str) -> Iterator[GroupTerm]:
    """`(x | a/b)` is `(x | a) + (x | a:b)`, and `||` makes the varying terms independent."""
    varying, *between, factors = _split(bracket[1:-1], "|")
    if not varying or not factors or between not in ([], [""]):
        raise InputError(f"{bracket} needs something on each side of one '|' or '||', {EXAMPLE}.")
    products, by = _products(varying), [factor for factor in _products(factors) if factor]
    if not products or not by:
        raise InputError(f"{bracket} has nothing that varies, or nothing to group by.")
    if any(re.match(r"\(|offset\s*\(", part) for product in products + by for part in product):
        raise InputError(f"{bracket} cannot hold an offset or another group term.")
    for factor in by:
        parts = tuple(tuple(map(Expression, product)) for product in products)
        yield GroupTerm(parts, tuple(map(Expression, factor)), correlated=not between)


def _products(text: str) -> list[list[str]]:
    """Formulaic expands `*`, `/`, `^` and `-`, with a plain name standing in for each part."""
    parts: dict[str, str] = {}
    try:
        terms = formulaic.Formula(_with_plain_names(text, parts))
    except FormulaicError, SyntaxError:
        raise InputError(
            f"Cannot read {text.strip()!r}. Join terms with +, * or :, put arithmetic inside I(), "
            "and put a name that has spaces or signs in `backticks`."
        ) from None
    written = {name: part for part, name in parts.items()}
    products = [[factor.expr for factor in term.factors if factor.expr != "1"] for term in terms]
    for number in {name for product in products for name in product} - set(written):
        raise InputError(f"{number} is not a term. Put arithmetic inside I(), as in I(2 * x).")
    return [[written[name] for name in product] for product in products]


def _with_plain_names(text: str, parts: dict[str, str]) -> str:
    def replace(found: re.Match[str]) -> str:
        part = text[found.start() : found.end()]
        if part == ".":
            raise InputError("Name the predictors: '.' does not stand for the other columns here.")
        if part == "%in%":
            return ":"
        if part[0].isdigit():
            return part
        if part[0] == "(" and "|" not in _masked(part[1:-1]):
            return f"({_with_plain_names(part[1:-1], parts)})"
        if part[0] != "(":  # so that two spellings of one term are one term
            part = Expression(f"I({part[1:-1]})" if part[0] == "{" else part).text
        return f" {parts.setdefault(part, f'part{len(parts)}')} "

    pattern = rf"%in%|\d[\w.]*|(?:{NAME}\s*)?\(_*\)|\{{_*\}}|{BACKTICKS}|{NAME}"
    return re.sub(pattern, replace, _masked(text))


def _masked(text: str) -> str:
    """The text with the inside of every quotation and bracket blanked, and its length kept."""
    unquoted = re.sub(QUOTED, lambda name: f"`{'_' * (len(name[0]) - 2)}`", text)
    depth, kept = 0, []
    for character in unquoted:
        depth -= character in ")}"
        kept.append("_" if depth else character)
        if depth < 0:
            break
        depth += character in "({"
    if depth:
        raise InputError("The formula's brackets do not match.")
    return "".join(kept)


def _split(text: str, mark: str) -> list[str]:
    cuts = [-1, *(k for k, character in enumerate(_masked(text)) if character == mark), len(text)]
    return [text[start + 1 : end].strip() for start, end in pairwise(cuts)]
