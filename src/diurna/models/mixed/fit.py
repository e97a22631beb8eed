"""What the linear and the logistic model share: a fit, its effects and their intervals, and Newton's step."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from diurna.core.arrays import Floats
from diurna.models.mixed.design import NEGLIGIBLE, Design, Level
from diurna.models.mixed.groups import Groups

# The random effects' covariance is `L @ L.T`. The three parameters of L multiply these. Any values give a covariance,
# so a variance of zero or a correlation of one needs no care.
FACTOR_PARTS = np.array([[[1.0, 0], [0, 0]], [[0, 0], [1, 0]], [[0, 0], [0, 1]]])
# With one person, the units of the robust variance are stretches of about this many rows, and at least so many.
STRETCH_ROWS, FEWEST_STRETCHES = 10, 8


class Effect(NamedTuple):
    """For one SD of the predictor: in the outcome's unit, or in log odds. The interval is 95%."""

    effect: float
    se: float
    df: float
    low: float
    high: float
    p: float


@dataclass(frozen=True)
class Fit:
    """The coefficients' covariance is `variance * inverse`, and the random effects' is `variance * covariance`.

    `residuals` are given each person's own intercept and slope. `weights` are 1, or a yes/no outcome's variances.
    `added_variances` are what each coefficient's variance gains from the doubt about `covariance`.
    """

    design: Design
    coefficients: Floats
    inverse: Floats
    covariance: Floats
    variance: float
    residuals: Floats
    weights: Floats
    added_variances: Floats

    @property
    def slope_sd(self) -> float:
        """The SD of the people's own within-person effects."""
        return float(np.sqrt(self.variance * self.covariance[1, 1]) * self.design.y_scale)

    def effect(self, level: Level, robust: bool, at_least_model: bool = False) -> Effect:
        design, column = self.design, self.design.targets[level]
        variance = self.variance * self.inverse[column, column]
        if robust:
            sandwich, df = self._robust_variance(column)
            # The date terms have taken their share of the residuals too.
            sandwich /= 1 - design.date_share * (level == "within")
            variance = max(sandwich, variance * (1 if at_least_model else NEGLIGIBLE))
        elif len(design.people) == 1:
            df = len(design.y) - design.absorbed - design.X.shape[1]
        else:
            df = len(design.people) - (1 if level == "within" else design.person_columns)
        variance += self.added_variances[column]
        value, se = self.coefficients[column] * design.y_scale, np.sqrt(variance) * design.y_scale
        reach = stdtrit(df, 0.975) * se
        return Effect(value, se, df, value - reach, value + reach, 2 * stdtr(df, -abs(value) / se))

    def _robust_variance(self, column: int) -> tuple[float, float]:
        """The sandwich variance over people, and its degrees of freedom, in the manner of Bell and McCaffrey.

        Each person's squared score is enlarged by just what fitting took from it if the model is right. The degrees
        of freedom are Satterthwaite's, and fall when a few people hold most of the information.
        """
        design, people, contrast = self.design, self.design.people, self.inverse[column]
        rows, weighted_z = len(design.y), design.Z * self.weights[:, None]
        influence = (design.X @ contrast)[:, None]
        shrink = self.covariance @ inverse_2x2(np.eye(2) + people.cross(weighted_z, design.Z) @ self.covariance)
        precise = self.weights[:, None] * influence
        precise -= people.expand(weighted_z, shrink @ people.cross(weighted_z, influence))

        units, for_trend = people, 1.0
        if len(people) == 1:
            units = Groups(np.arange(rows) * max(FEWEST_STRETCHES, rows // STRETCH_ROWS) // rows)
            for_trend = rows / (rows - design.absorbed)
        information = units.cross(precise, design.X)[:, 0]
        share, shared = information @ contrast, information @ self.inverse
        taken = (shared * information).sum(axis=1)
        gain = share / np.where(share - taken > NEGLIGIBLE * share.sum(), share - taken, np.inf)
        variance = for_trend * gain @ units.sums(influence[:, 0] * self.residuals) ** 2
        overlap = (shared * gain[:, None]).T @ information
        spread = gain**2 @ (share**2 - 2 * share * taken) + (overlap * overlap.T).sum()
        return float(variance), max(float((gain @ (share - taken)) ** 2 / spread), 1.0) if spread > 0 else 1.0


def factor(parameters: Floats) -> Floats:
    return np.tensordot(parameters, FACTOR_PARTS, 1)


def inverse_2x2(matrices: Floats) -> Floats:
    """Many times faster than LAPACK at this size."""
    adjugate = matrices[..., ::-1, ::-1].mT * np.array([[1, -1], [-1, 1]])
    return np.asarray(adjugate / determinant_2x2(matrices)[..., None, None])


def determinant_2x2(matrices: Floats) -> Floats:
    return np.asarray(matrices[..., 0, 0] * matrices[..., 1, 1] - matrices[..., 0, 1] * matrices[..., 1, 0])


def newton_step(gradient: Floats, hessian: Floats) -> Floats:
    """A step that leads downhill, also where the surface curves the wrong way or not at all."""
    curvatures, axes = np.linalg.eigh(hessian)
    along = (gradient[..., None, :] @ axes)[..., 0, :] / np.maximum(np.abs(curvatures), 1e-7)
    return np.asarray(-(axes @ along[..., None])[..., 0])
