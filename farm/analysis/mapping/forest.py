"""A trained model as plain data, which is saved as JSON and predicts without scikit-learn."""

from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from farm.model.errors import InputError
from farm.model.features import COUNTS, DERIVED, OPTIONAL, RAW, with_bytes_per_item

_LEAF = -1
_FEATURES = (*RAW, *DERIVED, *OPTIONAL)


class _Data(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Tree(_Data):
    """A list entry for each node. A row goes left if its feature is at most the threshold."""

    feature: list[int] = Field(min_length=1)
    threshold: list[float]
    left: list[int]
    right: list[int]
    score: list[float]

    @classmethod
    def of(cls, fitted: Any, scores: NDArray[np.float64]) -> Self:
        """Builds a forest from the `tree_` attributes of fitted scikit-learn trees."""
        return cls(
            feature=fitted.feature.clip(min=0).tolist(),
            threshold=fitted.threshold.tolist(),
            left=fitted.children_left.tolist(),
            right=fitted.children_right.tolist(),
            score=scores.tolist(),
        )

    @model_validator(mode="after")
    def _leads_to_leaves(self) -> Self:
        size = len(self.feature)
        if {len(self.threshold), len(self.left), len(self.right), len(self.score)} != {size}:
            raise ValueError("has lists of different lengths")
        for node, children in enumerate(zip(self.left, self.right, strict=True)):
            if children != (_LEAF, _LEAF) and not all(node < child < size for child in children):
                raise ValueError(f"node {node} has a child that does not follow it")
        return self

    def scores(self, inputs: NDArray[np.float32]) -> NDArray[np.float64]:
        feature, threshold, left, right = map(np.array, (self.feature, self.threshold, self.left, self.right))
        nodes = np.zeros(len(inputs), int)
        while (rows := np.flatnonzero(left[nodes] != _LEAF)).size:
            at = nodes[rows]
            nodes[rows] = np.where(inputs[rows, feature[at]] <= threshold[at], left[at], right[at])
        return np.array(self.score)[nodes]


class Forest(_Data):
    """Picks the GPU where the bias and the trees' scores add up to more than 0."""

    format: Literal["tunefarm-mapping-1"] = "tunefarm-mapping-1"
    model: str
    settings: dict[str, int] = {}
    features: list[str]
    bias: float
    trees: list[Tree]
    medians: dict[str, float] = {}
    """The training rows' median of each feature that a table may lack, which then stands in for it."""
    known_kernels: list[tuple[float, ...]] = []
    """The six counts of each real kernel in the training rows."""
    for_new_kernels: "Forest | None" = None
    """The model that decides for every kernel that is not among `known_kernels`."""

    @model_validator(mode="after")
    def _reads_known_features(self) -> Self:
        if not set(self.features) <= {*RAW, *DERIVED, *self.medians} <= set(_FEATURES):
            raise ValueError(f"features must be among {', '.join((*RAW, *DERIVED))}, or other counts with a median")
        if not all(0 <= number < len(self.features) for tree in self.trees for number in tree.feature):
            raise ValueError("a tree reads a feature that is not listed")
        return self

    def picks_gpu(self, table: pd.DataFrame) -> NDArray[np.bool_]:
        picks = self.scores(table) > 0
        if self.for_new_kernels is None:
            return picks
        known = set(self.known_kernels)
        return np.where([each in known for each in kernels_of(table)], picks, self.for_new_kernels.picks_gpu(table))

    def scores(self, table: pd.DataFrame) -> NDArray[np.float64]:
        # scikit-learn chose the thresholds between single-precision values.
        inputs = with_bytes_per_item(table).reindex(columns=self.features).fillna(self.medians).to_numpy(np.float32)
        return sum((tree.scores(inputs) for tree in self.trees), np.full(len(table), self.bias))

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_text(encoding="utf-8-sig", errors="replace"))
        except OSError as error:
            raise InputError(f"{path}: cannot be read: {error.strerror}") from error
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, first['loc']))} {first['msg']}".strip()
            raise InputError(f"{path}: is not a model from `farm mapping train`: {cause}") from error


def kernels_of(table: pd.DataFrame) -> list[tuple[float, ...]]:
    """Returns each row's six counts, by which a model tells whether it was trained on that kernel."""
    return list(map(tuple, table[list(COUNTS)].to_numpy(float).tolist()))
