"""How long a method trains."""

import math
from dataclasses import dataclass
from typing import Literal

from bench.errors import UserError


@dataclass(frozen=True)
class Budget:
    amount: float
    unit: Literal["minutes", "steps", "epochs"]

    def __post_init__(self) -> None:
        if not 0 < self.amount < math.inf:
            raise UserError(f"--{self.unit} must be above 0, not {self.amount:g}.")

    def __str__(self) -> str:
        if self.unit == "minutes" and self.amount < 1:
            return f"{60 * self.amount:.6g} seconds"
        return f"{self.amount:.10g} {self.unit.removesuffix('s') if self.amount == 1 else self.unit}"

    def steps(self, steps_per_epoch: float) -> int:
        """Convert a budget in steps or epochs to steps."""
        return math.ceil(self.amount * (steps_per_epoch if self.unit == "epochs" else 1))

    def spent(self, steps: int, seconds: float, steps_per_epoch: float) -> float:
        """Return the share used so far, which the learning-rate schedule follows."""
        return seconds / 60 / self.amount if self.unit == "minutes" else steps / self.steps(steps_per_epoch)
