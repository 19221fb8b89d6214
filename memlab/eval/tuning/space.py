"""The knobs that a search may change, and the values that each may take."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, fields
from itertools import product
from typing import Any

import numpy as np

from memlab.config import Config
from memlab.errors import InputError

Setting = dict[str, Any]
WEIGHT = "weights."
# Not `budget`, since more of it always shows more. That is a cost for the user to choose.
PACKING_KNOBS = (
    "turn_share",
    "excerpt_characters",
    "length_cost",
    "profile_share",
    "working_share",
    "later_turns",
    "neighbours",
    "dense_candidates",
    "keyword_candidates",
)
_GRID_STEPS = 5
_GRID_WEIGHTS = 3
_LARGEST_GRID = 100_000
_LOG_RATIO = 20


@dataclass(frozen=True)
class Choices:
    values: tuple[Any, ...]

    def at(self, share: float) -> Any:
        return self.values[int(share * len(self.values))]


@dataclass(frozen=True)
class Range:
    """Whole numbers if its ends are. One that spans orders of magnitude is sampled on a log scale."""

    low: float
    high: float

    @property
    def values(self) -> tuple[float, ...]:
        return tuple(dict.fromkeys(map(self.at, np.linspace(0, 1, _GRID_STEPS).tolist())))

    def at(self, share: float) -> float:
        if 0 < _LOG_RATIO * self.low <= self.high:
            value = self.low * (self.high / self.low) ** share
        else:
            value = self.low + share * (self.high - self.low)
        return min(
            self.high, max(self.low, round(value) if isinstance(self.low, int) else float(f"{value:.4g}"))
        )


Space = dict[str, Choices | Range]


def parse_space(space: Mapping[str, Any], start: Config) -> Space:
    """A pair of numbers in a tuple is a range; a list is the choices; any other value is the only choice."""
    if not isinstance(space, Mapping) or not space:
        raise InputError(
            "a space maps knobs to their values, as in {'nprobe': [8, 32], 'weights.dense': (0, 4)}"
        )
    parsed: Space = {}
    for knob, given in space.items():
        listed = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
        values: list[Any] = [start.replace({knob: value}).knobs().get(knob) for value in listed]
        if None in values:  # A config accepts retired knobs, so that old files load.
            raise InputError(f"knob {knob} has been retired, so there is nothing to tune in it")
        if not values:
            raise InputError(f"the space gives {knob} no values")
        is_range = isinstance(given, tuple) and len(values) == 2 and type(values[0]) in (int, float)
        parsed[knob] = Range(*sorted(values)) if is_range else Choices(tuple(dict.fromkeys(values)))
    return parsed


def weight_space(start: Config, custom: Collection[str], method: str) -> Space:
    """Each weight in use from 0 to twice its value. A grid has room for the largest few only."""
    sizes = {name: weight for name, weight in start.weights.items() if weight}
    sizes |= {name: max(map(abs, sizes.values()), default=1.0) for name in custom if name not in sizes}
    names = sorted(sizes, key=lambda name: (name not in custom, -abs(sizes[name])))
    kept = names[:_GRID_WEIGHTS] if method == "grid" else names
    return {WEIGHT + name: Range(*sorted((0.0, 2 * sizes[name]))) for name in kept}


def packing_space(start: Config) -> Space:
    """Each packing knob at half and at twice its value, as far as its range allows.

    None is turned off or on: labels that never need the profile are no reason to drop an allergy from it.
    """
    space: Space = {}
    for knob in fields(start):
        if knob.name in PACKING_KNOBS:
            value = getattr(start, knob.name)
            half = math.ceil(value / 2) if isinstance(value, int) else value / 2
            space[knob.name] = Choices((half, min(2 * value, type(value)(knob.metadata["range"][1]))))
    return space


def grid(space: Space, most: int | None, random: np.random.Generator) -> list[Setting]:
    """Every combination, or a sample of `most` of them."""
    axes = {knob: axis.values for knob, axis in space.items()}
    size = math.prod(map(len, axes.values()))
    if most is not None and most < size:
        return sample({knob: Choices(values) for knob, values in axes.items()}, most, random)
    if size > _LARGEST_GRID:
        raise InputError(f"this grid has {size:,} settings; set trials, or use the random or learned method")
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def sample(space: Space, count: int, random: np.random.Generator) -> list[Setting]:
    """`count` different settings, or fewer if the space has not that many."""
    found: dict[tuple[Any, ...], None] = {}
    for _ in range(20 * count):
        shares = random.random(len(space)).tolist()
        found[tuple(axis.at(share) for axis, share in zip(space.values(), shares, strict=True))] = None
        if len(found) == count:
            break
    return [dict(zip(space, values, strict=True)) for values in found]
