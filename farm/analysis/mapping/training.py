"""The three models. Each learns all that it knows, settings included, from the rows that it is given."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold
from sklearn.tree import DecisionTreeClassifier

from farm.analysis.mapping.boosting import Booster, Examples, Floats
from farm.analysis.mapping.forest import Forest, Tree, kernels_of
from farm.model.features import DERIVED, OPTIONAL, RAW, SEED, SYNTHETIC, WORK_ITEMS, program_of, with_bytes_per_item

_TREES = 60
_DEEP, _SHALLOW = 6, 3
"""Deep trees tell apart the datasets of known kernels. Shallow ones are used where a rule must hold for new kernels."""
_INNER_FOLDS = 5
_FEWEST_BENCHMARKS = 3
_COUNTS_TO_TRY = (0, 10, 20, 40)
_MARGINS_TO_TRY = (0, 0.5, 1, 2)
"""By how much, in log odds, the trees must favour the other device before a pick departs from the static choice."""
_SYNTHETIC_ALLOWANCE = np.log(1.03)
"""This is added to the synthetic trees' gain on the real rows, since they may know kinds of kernel that those lack."""


@dataclass(frozen=True, kw_only=True)
class Groundwork:
    """What training takes from a table besides its real rows. It is the same for every fold of an evaluation."""

    seed: int
    features: list[str]
    synthetic: pd.DataFrame
    synthetic_trees: list[Tree]
    """Trees that were boosted on the synthetic rows alone."""

    @classmethod
    def of(cls, table: pd.DataFrame, seed: int) -> "Groundwork":
        table = with_bytes_per_item(table)
        complete = [name for name in OPTIONAL if name in table and table[name].notna().all()]
        features, synthetic = [*RAW, *DERIVED, *complete], table[are_synthetic(table)]
        examples, start = Examples.of(synthetic, features), np.zeros(len(synthetic))
        booster = Booster.fit(examples, start, depth=_SHALLOW, count=_TREES if len(synthetic) else 0, seed=seed)
        return cls(seed=seed, features=features, synthetic=synthetic, synthetic_trees=booster.trees())

    @property
    def is_synthetic_trusted(self) -> bool:
        """Whether the synthetic trees have seen both classes, and the work-items: static counts carry over poorly."""
        return WORK_ITEMS in self.features and self.synthetic["oracle"].nunique() > 1


def are_synthetic(table: pd.DataFrame) -> NDArray[np.bool_]:
    return table[SYNTHETIC].to_numpy(bool) if SYNTHETIC in table else np.zeros(len(table), bool)


def train(model: str, table: pd.DataFrame, seed: int = SEED) -> Forest:
    """Trains on a whole table. If that has no real rows, its synthetic ones take their place."""
    if are_synthetic(table).all():
        table = table.drop(columns=SYNTHETIC)
    return train_on(model, table[~are_synthetic(table)], Groundwork.of(table, seed))


def train_on(model: str, real: pd.DataFrame, groundwork: Groundwork) -> Forest:
    return MODELS["static" if real["oracle"].nunique() == 1 else model](real, groundwork)


def _static(real: pd.DataFrame, groundwork: Groundwork) -> Forest:
    """Always picks the class that is commoner among the real rows."""
    return Forest(model="static", features=[], bias=(real["oracle"] == "GPU").mean() - 0.5, trees=[])


def _grewe(real: pd.DataFrame, groundwork: Groundwork) -> Forest:
    """Fits the decision tree of Grewe, Wang and O'Boyle to the real and the synthetic rows alike."""
    table = pd.concat([real, groundwork.synthetic])
    learner = DecisionTreeClassifier(criterion="entropy", max_depth=5, min_samples_leaf=5, random_state=groundwork.seed)
    fitted = learner.fit(table[list(DERIVED)].to_numpy(), (table["oracle"] == "GPU").to_numpy()).tree_
    tree = Tree.of(fitted, fitted.value[:, 0, 1] - fitted.value[:, 0, 0])
    return Forest(model="grewe", features=list(DERIVED), bias=0, trees=[tree])


def _boosted(real: pd.DataFrame, groundwork: Groundwork) -> Forest:
    """Fits deep trees for the kernels of the real rows, and a more cautious model for all others."""
    features, inputs = groundwork.features, with_bytes_per_item(real)
    medians = {name: inputs[name].median() for name in features if name in OPTIONAL}
    empty = Forest(model="boosted", features=features, medians=medians, bias=0, trees=[])
    starts = [
        empty,
        *[empty.model_copy(update={"trees": groundwork.synthetic_trees})] * bool(len(groundwork.synthetic)),
    ]
    if real["benchmark"].map(program_of).nunique() < _FEWEST_BENCHMARKS:
        # Nothing can be validated, so one model serves every kernel.
        return _boosted_from(starts[-1], real, _DEEP, _TREES, groundwork.seed)
    return _boosted_from(empty, real, _DEEP, _TREES, groundwork.seed).model_copy(
        update={
            "known_kernels": sorted(set(kernels_of(real))),
            "for_new_kernels": _for_new_kernels(starts, real, groundwork),
        }
    )


def _boosted_from(start: Forest, real: pd.DataFrame, depth: int, count: int, seed: int) -> Forest:
    """Returns the forest `start` with `count` more trees, which correct it on the real rows."""
    booster = Booster.fit(Examples.of(real, start.features), start.scores(real), depth=depth, count=count, seed=seed)
    settings = {"depth": depth, "trees": count, "synthetic_trees": len(start.trees)}
    return start.model_copy(update={"trees": [*start.trees, *booster.trees()], "settings": settings})


def _for_new_kernels(starts: list[Forest], real: pd.DataFrame, groundwork: Groundwork) -> Forest:
    """Returns the candidate that gains most on benchmarks left out of its training, or else the static choice.

    The candidates differ in the forest that they start from, in their number of trees and in their margin. The
    synthetic trees by themselves were neither fitted nor tuned on the real rows, so their gain is not discounted.
    """
    static = _static(real, groundwork)
    toward_static = 1 if static.bias > 0 else -1
    examples = Examples.of(real, groundwork.features)
    benchmarks = pd.factorize(real["benchmark"].map(program_of))[0]
    most, best = 0.0, None
    for start in starts:
        scores = _held_out_scores(examples, start.scores(real), benchmarks, groundwork.seed)
        for count, margin in itertools.product(_COUNTS_TO_TRY, _MARGINS_TO_TRY):
            departs = toward_static * scores[count] < -margin
            gains = -toward_static * examples.gpu_gain * departs
            is_trusted = bool(start.trees) and count == margin == 0 and groundwork.is_synthetic_trusted
            gain = gains.mean() + _SYNTHETIC_ALLOWANCE if is_trusted else _assured_gain(gains, benchmarks)
            if gain > most:
                most, best = gain, (start, count, float(toward_static * margin))
    if best is None:
        return static
    start, count, bias = best
    return _boosted_from(start, real, _SHALLOW, count, groundwork.seed).model_copy(update={"bias": bias})


def _held_out_scores(examples: Examples, start: Floats, benchmarks: NDArray[np.intp], seed: int) -> Floats:
    """Returns, for each number of trees, every row's score from trees that never saw the row's benchmark."""
    count = max(_COUNTS_TO_TRY)
    scores = np.empty((count + 1, len(start)))
    for known, held in GroupKFold(min(_INNER_FOLDS, benchmarks.max() + 1)).split(start, groups=benchmarks):
        booster = Booster.fit(examples[known], start[known], depth=_SHALLOW, count=count, seed=seed)
        scores[:, held] = list(booster.staged_scores(examples.inputs[held], start[held]))
    return scores


def _assured_gain(gains: Floats, benchmarks: NDArray[np.intp]) -> float:
    """Returns the rows' mean gain less its standard error. A benchmark is one sample, as its rows are alike."""
    deviations = np.bincount(benchmarks, gains - gains.mean())
    return float(gains.mean() - np.sqrt(len(deviations) * deviations.var(ddof=1)) / len(gains))


MODELS: dict[str, Callable[[pd.DataFrame, Groundwork], Forest]] = {
    "static": _static,
    "grewe": _grewe,
    "boosted": _boosted,
}
