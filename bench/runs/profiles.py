"""The three presets of `run`."""

from dataclasses import dataclass

from bench.errors import UserError, suggestion
from bench.models.method import Method
from bench.training.budget import Budget


@dataclass(frozen=True, kw_only=True)
class Profile:
    name: str
    size: int
    width: float = 1.0
    limit: int | None = None  # photos a class
    budget: Budget
    translation_budget: Budget | None = None  # where it differs from the harmonizers'

    def budget_of(self, method: type[Method]) -> Budget:
        return (not method.harmonizes and self.translation_budget) or self.budget


def profile_named(name: str, *, gpu: bool) -> Profile:
    profiles = [
        Profile(name="quick", size=64, width=0.25, limit=60, budget=Budget(5 / 60, "minutes")),
        Profile(name="standard", size=256 if gpu else 128, budget=Budget(6, "minutes")),
        Profile(name="paper", size=256, budget=Budget(100, "epochs"), translation_budget=Budget(200, "epochs")),
    ]
    by_name = {profile.name: profile for profile in profiles}
    if name not in by_name:
        raise UserError(f"There is no profile named {name!r}. {suggestion(name, by_name)}")
    return by_name[name]
