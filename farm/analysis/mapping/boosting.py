"""Boosted trees for which a row counts as much as a wrong pick would cost."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit
from sklearn import config_context
from sklearn.tree import DecisionTreeRegressor

from farm.analysis.mapping.forest import Tree
from farm.model.features import with_bytes_per_item

Floats = NDArray[np.float64]

_LEARNING_RATE = 0.15
_WEIGHTS = (np.log(1.1), np.log(10))
"""A near tie still says where the boundary is, and one row that is 1,000 times slower must not outweigh the rest."""
_LARGEST_STEP = 4
"""LogitBoost's usual bound on a row's working response."""


@dataclass(frozen=True)
class Examples:
    """Labelled rows as arrays."""

    inputs: NDArray[np.float32]
    on_gpu: NDArray[np.bool_]
    gpu_gain: Floats
    """The logarithm of the CPU's time over the GPU's."""

    @classmethod
    def of(cls, table: pd.DataFrame, features: list[str]) -> Self:
        gain = np.log(table["runtime_cpu"].to_numpy(float)) - np.log(table["runtime_gpu"].to_numpy(float))
        inputs = np.ascontiguousarray(with_bytes_per_item(table)[features].to_numpy(np.float32))
        return cls(inputs, (table["oracle"] == "GPU").to_numpy(), gain)

    def __getitem__(self, rows: NDArray[np.intp]) -> "Examples":
        return Examples(self.inputs[rows], self.on_gpu[rows], self.gpu_gain[rows])


@dataclass(frozen=True)
class Booster:
    """Trees that were fitted by LogitBoost (Friedman, Hastie and Tibshirani, 2000)."""

    fitted: list[Any]

    @classmethod
    def fit(cls, examples: Examples, start: Floats, *, depth: int, count: int, seed: int) -> Self:
        """Fits `count` trees that correct the scores `start`, each row's log odds that the GPU is faster."""
        weights, scores = np.abs(examples.gpu_gain).clip(*_WEIGHTS), start.copy()
        random, fitted = np.random.RandomState(seed), []
        # On tables this small, checking the arguments of each tree takes as long as growing it.
        with config_context(skip_parameter_validation=True, assume_finite=True):
            for _ in range(count):
                chances = expit(scores).clip(1e-4, 1 - 1e-4)
                variances = chances * (1 - chances)
                steps = ((examples.on_gpu - chances) / variances).clip(-_LARGEST_STEP, _LARGEST_STEP)
                learner = DecisionTreeRegressor(max_depth=depth, max_features=0.5, random_state=random)
                fitted.append(learner.fit(examples.inputs, steps, weights * variances, check_input=False).tree_)
                scores += _LEARNING_RATE * fitted[-1].predict(examples.inputs).ravel()
        return cls(fitted)

    def staged_scores(self, inputs: NDArray[np.float32], start: Floats) -> Iterator[Floats]:
        """Yields the rows' scores before the first tree, and after each."""
        yield start
        for tree in self.fitted:
            yield (start := start + _LEARNING_RATE * tree.predict(inputs).ravel())

    def trees(self) -> list[Tree]:
        return [Tree.of(tree, _LEARNING_RATE * tree.value[:, 0, 0]) for tree in self.fitted]
