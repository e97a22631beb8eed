"""Linear mixed models by restricted maximum likelihood (REML), many at once.

The rows are read once, into a few sums for each person. Newton's method then works on those sums alone, for all the
models together.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from diurna.core.arrays import Floats
from diurna.models.mixed.design import NEGLIGIBLE, Design
from diurna.models.mixed.fit import FACTOR_PARTS, Fit, determinant_2x2, factor, inverse_2x2, newton_step

MOST_STEPS = 100
# A model is done when a step would lower its deviance by less than this.
TOLERANCE = 1e-7


class Sums(NamedTuple):
    """With C = [X, y]: `total` is C'C by model, and `cross` and `own` are Z'C and Z'Z by model and person.

    Models are padded to one size, with people who have no rows and with columns that touch nothing.
    """

    total: Floats
    cross: Floats
    own: Floats
    freedom: Floats


class Point(NamedTuple):
    """By model, all that follows from its variance parameters. `effects` are each person's intercept and slope."""

    deviance: Floats
    gradient: Floats
    hessian: Floats
    coefficients: Floats
    inverse: Floats
    covariance: Floats
    variance: Floats
    effects: Floats


def fit_linear(designs: Sequence[Design]) -> list[Fit]:
    sums = _sums(designs)
    # With one person there is nothing to tell the random effects from the fixed, and they stay at zero.
    parameters = np.array([[1.0, 0.0, 0.2] if len(design.people) > 1 else [0.0] * 3 for design in designs])
    best, length = _evaluate(sums, parameters), np.ones(len(designs))
    for _ in range(MOST_STEPS):
        step = newton_step(best.gradient, best.hessian)
        step *= (length / np.maximum(1, (np.abs(step) / (0.3 + np.abs(parameters))).max(axis=1)))[:, None]
        if not len(active := np.flatnonzero(-(step * best.gradient).sum(axis=1) > TOLERANCE)):
            break
        tried = _evaluate(Sums(*(part[active] for part in sums)), (parameters + step)[active])
        is_better = tried.deviance < best.deviance[active]
        moved = active[is_better]
        parameters[moved] += step[moved]
        for kept, new in zip(best, tried, strict=True):
            kept[moved] = new[is_better]
        length[active] = np.where(is_better, np.minimum(1, 2 * length[active]), length[active] / 4)
    return [_fit(design, Point(*(part[at] for part in best))) for at, design in enumerate(designs)]


def _sums(designs: Sequence[Design]) -> Sums:
    people, width = max(len(one.people) for one in designs), max(one.X.shape[1] for one in designs) + 1
    total = np.tile(np.eye(width), (len(designs), 1, 1))
    cross, own = np.zeros((len(designs), people, 2, width)), np.zeros((len(designs), people, 2, 2))
    for at, design in enumerate(designs):
        columns = np.column_stack([design.X, design.y])
        first = width - columns.shape[1]
        total[at, first:, first:] = columns.T @ columns
        # An outcome that is fitted exactly would leave no variance to take the logarithm of.
        total[at, -1, -1] += NEGLIGIBLE * len(columns)
        cross[at, : len(design.people), :, first:] = design.people.cross(design.Z, columns)
        own[at, : len(design.people)] = design.people.cross(design.Z, design.Z)
    return Sums(total, cross, own, np.array([max(len(one.y) - one.absorbed - one.X.shape[1], 1) for one in designs]))


def _evaluate(sums: Sums, parameters: Floats) -> Point:
    """V = I + Z D Z' is a person's covariance, in units of the errors' variance, which is profiled out."""
    models, people, _, width = sums.cross.shape
    root = factor(parameters)
    covariance = root @ root.mT
    inflation = np.eye(2) + sums.own @ covariance[:, None]
    deflation = inverse_2x2(inflation)
    cross, own = deflation @ sums.cross, deflation @ sums.own  # Z'V⁻¹C and Z'V⁻¹Z
    stacked = (models, 2 * people, width)
    total = sums.total - sums.cross.reshape(stacked).mT @ (covariance[:, None] @ cross).reshape(stacked)  # C'V⁻¹C

    inverse = np.linalg.inv(total[:, :-1, :-1])
    coefficients = inverse @ total[:, :-1, -1:]
    squares = np.maximum(total[:, -1, -1] - (total[:, -1:, :-1] @ coefficients)[:, 0, 0], NEGLIGIBLE)
    variance = squares / sums.freedom
    deviance = np.log(determinant_2x2(inflation)).sum(axis=1) + np.linalg.slogdet(total[:, :-1, :-1])[1]
    deviance += sums.freedom * np.log(squares)

    fixed = cross.reshape(stacked)[..., :-1]
    errors = cross[..., -1] - (fixed @ coefficients).reshape(models, people, 2)  # Z'V⁻¹(y - X b)
    left = own - (fixed @ inverse).reshape(models, people, 2, -1) @ cross[..., :-1].mT  # Z'PZ, within each person
    by_covariance = left.sum(axis=1) - errors.mT @ errors / variance[:, None, None]
    changes = FACTOR_PARTS @ root.mT[:, None]
    changes = changes + changes.mT  # How D changes with each parameter.
    gradient = (changes * by_covariance[:, None]).sum(axis=(2, 3))

    # The Hessian leaves out the terms that join two people. They are small, and only set the pace.
    moved = errors[:, None] @ changes
    flat = moved.reshape(models, 3, -1)
    along_fixed, along_errors = flat @ fixed, flat @ errors.reshape(models, -1, 1)
    observed = (
        flat @ (own @ moved.transpose(0, 2, 3, 1)).reshape(models, -1, 3) - along_fixed @ inverse @ along_fixed.mT
    )
    pairs = (left.reshape(models, people, 4).mT @ left.reshape(models, people, 4)).reshape(models, 2, 2, 2, 2)
    hessian = (2 * observed - along_errors @ along_errors.mT / squares[:, None, None]) / variance[:, None, None]
    hessian -= np.einsum("mijkl,majk,mbli->mab", pairs, changes, changes)
    hessian += 2 * np.einsum("mij,aik,bjk->mab", by_covariance, FACTOR_PARTS, FACTOR_PARTS)
    return Point(deviance, gradient, hessian, coefficients[..., 0], inverse, covariance, variance, errors @ covariance)


def _fit(design: Design, point: Point) -> Fit:
    width = design.X.shape[1]
    coefficients, inverse = point.coefficients[-width:], point.inverse[-width:, -width:]
    residuals = design.y - design.X @ coefficients - (design.Z * point.effects[design.people.index]).sum(axis=1)
    weights, added = np.ones(len(residuals)), np.zeros(width)
    return Fit(design, coefficients, inverse, point.covariance, float(point.variance), residuals, weights, added)
