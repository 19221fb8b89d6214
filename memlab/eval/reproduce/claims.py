"""Claim files: `[experiment.NAME]` tables, and `[[claim]]`s that each read one metric of one of them."""

import inspect
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from memlab.config import read_toml
from memlab.eval.experiment import find_shipped
from memlab.eval.reproduce.methods import methods
from memlab.eval.reproduce.verdicts import RULES
from memlab.validation import validated


class ClaimExperiment(BaseModel):
    """Its other keys are the method's arguments. `costly` says why it is not run unless asked for."""

    model_config = ConfigDict(extra="allow")

    method: str
    note: str = ""
    costly: str = ""

    @property
    def arguments(self) -> dict[str, Any]:
        return self.model_extra or {}

    @model_validator(mode="after")
    def _callable(self) -> Self:
        if self.method not in methods():
            raise ValueError(f"has the unknown method {self.method!r}; choose from {', '.join(methods())}")
        try:
            inspect.signature(methods()[self.method]).bind(None, **self.arguments)
        except TypeError as error:
            raise ValueError(f"does not suit its method: {error}") from None
        return self


class PublishedClaim(BaseModel):
    """`claimed` gives each arm's value. Under the rule "best" it lists the arms, with the winner first."""

    model_config = ConfigDict(extra="forbid")

    text: str
    experiment: str
    metric: str
    unit: str
    rule: str
    claimed: dict[str, float] | list[str] = Field(union_mode="left_to_right")
    relative: bool = False  # Whether the claimed values are ratios, in no unit.
    note: str = ""

    @property
    def arms(self) -> list[str]:
        return list(self.claimed)

    @property
    def values(self) -> list[float]:
        return list(self.claimed.values()) if isinstance(self.claimed, dict) else []

    @model_validator(mode="after")
    def _comparable(self) -> Self:
        if self.rule not in RULES:
            raise ValueError(f"has the unknown rule {self.rule!r}; choose from {', '.join(RULES)}")
        distinct = len(self.arms) if self.rule == "best" else len(set(self.values))
        if distinct < (1 if self.rule.startswith("at ") else 2):
            raise ValueError(f"gives the rule {self.rule!r} nothing to compare in {self.claimed!r}")
        return self


class ClaimFile(BaseModel):
    experiment: dict[str, ClaimExperiment]
    claim: list[PublishedClaim]

    @model_validator(mode="after")
    def _linked(self) -> Self:
        if unknown := [one.experiment for one in self.claim if one.experiment not in self.experiment]:
            raise ValueError(f"has no experiment {unknown[0]!r}")
        return self


def load_claims(source: str | Path) -> tuple[str, ClaimFile]:
    """A design's name and claims, from a file or from the one of this name in eval/experiments/claims/."""
    path = find_shipped(source, "experiments/claims", "a claim file")
    return path.stem, validated(ClaimFile, read_toml(path), str(path))
