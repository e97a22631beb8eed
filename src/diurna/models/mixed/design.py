"""One model's matrices: serial correlation is divided out, and trends are projected out."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.linalg import cho_solve
from scipy.linalg.lapack import dpstrf
from scipy.sparse import csr_array, diags_array

from diurna.core.arrays import Floats, Ints
from diurna.models.mixed.groups import Groups

Level = Literal["within", "between"]

# A person's own trend is a polynomial, which gains a degree for every so many days that it spans and rows that it has.
DAYS_A_DEGREE, ROWS_A_DEGREE, HIGHEST_DEGREE = 21, 5, 8
# Each level needs this many more rows, or people, than it has terms.
SPARE_ROWS, SPARE_PEOPLE = 5, 2
# Columns are of about unit size. One whose mean square is smaller than this holds nothing but rounding.
NEGLIGIBLE = 1e-8


@dataclass(frozen=True)
class Observations:
    """Rows sorted by person and day, with no NaN. `day` counts days, so that gaps keep their length.

    `day_terms` (row, term) and `person_terms` (person, term) are what is allowed for, each of about unit size. So are
    `date_terms`, which can be as many as the dates. They are a (row, term) for each set of people, and no sets overlap.
    """

    people: Groups
    day: Ints
    outcome: Floats
    day_terms: Floats
    person_terms: Floats
    own_trends: bool
    date_terms: tuple[csr_array, ...] = ()


@dataclass(frozen=True)
class Design:
    """`y = X b + Z u + e`, where each person has their own `u` for the two columns of `Z`: intercept and slope.

    `targets` has the column of `X` for each level that can be estimated. There the predictor is in its SD at that
    level, `sds`, and `y` is in `y_scale`. Trends have used up `absorbed` degrees of freedom. Of those that
    the people's own trends left, the date terms took `date_share`.
    """

    people: Groups
    X: Floats
    Z: Floats
    y: Floats
    y_scale: float
    targets: dict[Level, int]
    sds: dict[Level, float]
    absorbed: int
    person_columns: int
    date_share: float


class Detrended(NamedTuple):
    """Whitened `values` without their trends. `levels` is the part that was each person's mean, along `ones`.

    The trends took `own_freedom` and `date_freedom`, and `log_volume` is the log determinant of their Gram matrix.
    """

    values: Floats
    levels: Floats
    ones: Floats
    own_freedom: int
    date_freedom: int
    log_volume: float


def build_design(rows: Observations, predictor: Floats, correlation: float, yes_no: bool) -> Design:
    """Day terms and the predictor are centred on each person, so nothing stable about a person can move them.

    A yes/no outcome stays as it is. A trend in it can still not pass for an effect, since the predictor has none left.
    """
    people, count = rows.people, len(rows.day)
    means, deviations = people.means(predictor), people.centred(predictor)
    sds: dict[Level, float] = {
        "within": float(np.sqrt(deviations @ deviations / max(count - len(people), 1))),
        "between": float(np.std(means, ddof=1)) if len(people) > 1 else 0.0,
    }
    # What is left of a constant is rounding, and dividing by its SD would make it look like data.
    scales = {level: sd if sd > 1e-10 * np.abs(predictor).max() else np.inf for level, sd in sds.items()}
    y_centre, y_scale = (0.0, 1.0) if yes_no else (rows.outcome.mean(), float(rows.outcome.std()) or 1.0)

    daily = np.column_stack([rows.day_terms, deviations / scales["within"], (rows.outcome - y_centre) / y_scale])
    left = detrend(daily, rows, correlation)
    daily, ones, slope = left.values, left.ones, left.values[:, -2]
    y = rows.outcome if yes_no else daily[:, -1] + left.levels
    used = left.own_freedom + left.date_freedom

    by_day, has_within = _independent(daily[:, :-1])
    varied = [(people.sums(column**2) > NEGLIGIBLE).sum() for column in (slope, daily[:, -1])]
    has_within &= count - used - len(by_day) > SPARE_ROWS and min(varied) >= min(2, len(people))
    personal = np.column_stack([np.ones(len(people)), rows.person_terms, (means - means.mean()) / scales["between"]])
    by_person, has_between = _independent(personal)
    if not (has_between := has_between and len(people) - len(by_person) > SPARE_PEOPLE):
        personal, by_person = personal[:, :1], [0]

    person_part = personal[:, by_person + [-1] * has_between][people.index] * ones[:, None]
    day_part = daily[:, [*by_day, -2] if has_within else []]
    X, Z = np.hstack([person_part, day_part]), np.column_stack([ones, slope * has_within])
    columns: dict[Level, int] = {"within": X.shape[1] - 1, "between": person_part.shape[1] - 1}
    targets = {level: at for (level, at), has in zip(columns.items(), (has_within, has_between), strict=True) if has}
    date_share = left.date_freedom / (count - left.own_freedom) if has_within else 0.0
    return Design(people, X, Z, y, y_scale, targets, sds, used - len(people), person_part.shape[1], date_share)


def serial_correlation(rows: Observations) -> float:
    """The correlation of the outcome's errors one day apart, by restricted likelihood. It falls as a power of the gap.

    Correlating the residuals instead would give too low a figure, since removing each person's trend lowers it.
    """
    from scipy.optimize import minimize_scalar

    outcome = rows.people.centred(rows.outcome)
    daily = np.column_stack([rows.day_terms, outcome / (outcome.std() or 1)])
    plain = detrend(daily, rows, 0)
    kept, _ = _independent(plain.values)
    daily, spare = daily[:, [*kept, -1]], len(outcome) - plain.own_freedom - plain.date_freedom - len(kept)

    def deviance(correlation: float) -> float:
        left = detrend(daily, rows, correlation)
        gram = left.values.T @ left.values + NEGLIGIBLE * len(outcome) * np.eye(daily.shape[1])
        logs = 2 * np.log(np.diag(np.linalg.cholesky(gram)))
        volumes = np.log1p(-(_carried(rows, correlation) ** 2)).sum() + left.log_volume + logs[:-1].sum()
        return float(volumes + spare * logs[-1])

    if spare <= SPARE_ROWS or np.square(outcome).sum() == 0:
        return 0.0
    return float(minimize_scalar(deviance, bounds=(0, 0.95), method="bounded", options={"xatol": 0.005}).x)


def detrend(values: Floats, rows: Observations, correlation: float) -> Detrended:
    """What least squares leaves of each column, given the trends and the date terms. The outcome is last."""
    whiten = whitening(rows, correlation)
    values, trends = whiten @ values, whiten @ own_trends(rows)
    basis, log_volume = orthonormal(trends, rows.people)
    own = rows.people.blocks(basis)
    along_own = own.T @ values
    levels = basis[:, 0] * along_own[:: basis.shape[1], -1][rows.people.index]
    values -= own @ along_own
    date_freedom = 0
    for terms in (whiten @ terms for terms in rows.date_terms):
        # The terms stay sparse: their overlap with the people's own trends is taken off their products instead.
        overlap = csr_array(own.T @ terms)
        of_these_people = overlap[np.diff(overlap.indptr) > 0].toarray()
        gram = (terms.T @ terms).toarray() - of_these_people.T @ of_these_people
        if gram.diagonal().max(initial=0) > 100 * NEGLIGIBLE:
            root, order, rank, _ = dpstrf(gram, tol=100 * NEGLIGIBLE)
            kept, effects = order[:rank] - 1, np.zeros((len(gram), values.shape[1]))
            effects[kept] = cho_solve((root[:rank, :rank], False), (terms.T @ values)[kept])
            values -= terms @ effects - own @ (overlap @ effects)
            date_freedom, log_volume = date_freedom + rank, log_volume + 2 * np.log(root.diagonal()[:rank]).sum()
    return Detrended(values, levels, trends[:, 0], int(np.rint(np.square(basis).sum())), date_freedom, log_volume)


def whitening(rows: Observations, correlation: float) -> csr_array:
    """Gives what is new in each row, given the person's row before it, scaled to the variance of a first row."""
    carried = _carried(rows, correlation)
    scale = 1 / np.sqrt(1 - carried**2)
    return diags_array([scale, -(scale * carried)[1:]], offsets=[0, -1], format="csr")


def own_trends(rows: Observations) -> Floats:
    """(row, degree): a column of ones, and then Legendre polynomials of time up to the person's own degree."""
    people = rows.people
    first = rows.day[people.starts]
    span = rows.day[people.starts + people.sizes - 1] - first
    degrees = np.clip(np.minimum(1 + span // DAYS_A_DEGREE, people.sizes // ROWS_A_DEGREE), 1, HIGHEST_DEGREE)
    degrees *= rows.own_trends & (span > 0)
    time = 2 * (rows.day - first[people.index]) / np.maximum(span, 1)[people.index] - 1
    powers = np.polynomial.legendre.legvander(time, degrees.max())
    return np.asarray(powers * (np.arange(powers.shape[1]) <= degrees[people.index, None]))


def orthonormal(columns: Floats, people: Groups) -> tuple[Floats, float]:
    """Gram-Schmidt within each person, and the summed log determinants of their Gram matrices."""
    basis, log_volume = columns.T.copy(), 0.0
    for at, column in enumerate(basis):
        for earlier in basis[:at]:
            column -= earlier * people.sums(earlier * column)[people.index]
        squares = people.sums(column**2)
        is_new = squares > NEGLIGIBLE**2
        column /= np.sqrt(np.where(is_new, squares, np.inf))[people.index]
        log_volume += np.log(squares[is_new]).sum()
    return basis.T.copy(), log_volume


def _carried(rows: Observations, correlation: float) -> Floats:
    gaps = np.diff(rows.day, prepend=rows.day[0]).astype(float)
    gaps[rows.people.starts] = np.inf
    return np.asarray(correlation**gaps)


def _independent(columns: Floats) -> tuple[list[int], bool]:
    """Of all columns but the last, a set that spans the others. And whether the last adds anything to them."""
    gram = columns.T @ columns / len(columns)
    kept: list[int] = []
    if gram.diagonal()[:-1].max(initial=0) > 100 * NEGLIGIBLE:
        _, order, rank, _ = dpstrf(gram[:-1, :-1], tol=100 * NEGLIGIBLE)
        kept = sorted(order[:rank] - 1)
    left = gram[-1, -1] - gram[-1, kept] @ np.linalg.solve(gram[np.ix_(kept, kept)], gram[kept, -1])
    return kept, bool(left > 100 * NEGLIGIBLE)
