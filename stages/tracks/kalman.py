"""Position and rate along one coordinate."""

import math
from dataclasses import dataclass

ACCELERATION_MPS2 = 2.5  # a person who sets off, or a train's emergency brake


@dataclass(slots=True)
class KalmanFilter1D:
    """A Kalman filter for one coordinate at a steady rate."""

    value: float
    rate: float
    variance: float
    rate_variance: float
    covariance: float = 0.0

    @property
    def rate_sigma(self) -> float:
        return math.sqrt(max(self.rate_variance, 0.0))

    def predict(self, dt_s: float) -> None:
        self.value += self.rate * dt_s
        self.variance += dt_s * (2 * self.covariance + dt_s * self.rate_variance)
        self.covariance += dt_s * self.rate_variance
        self.rate_variance += (ACCELERATION_MPS2 * dt_s) ** 2

    def allow_for(self, rate_change: float, dt_s: float) -> None:
        """The rate may have changed by so much at the start of the last step."""
        self.variance += (rate_change * dt_s) ** 2
        self.covariance += rate_change**2 * dt_s
        self.rate_variance += rate_change**2

    def correct(self, measured: float, sigma: float) -> None:
        total = self.variance + sigma**2
        error = measured - self.value
        self.value += self.variance / total * error
        self.rate += self.covariance / total * error
        self.rate_variance -= self.covariance**2 / total
        self.covariance *= sigma**2 / total
        self.variance *= sigma**2 / total
