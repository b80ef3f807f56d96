"""Regularizers R (h in RDA, F in the post), each strongly convex in its own norm."""

from regretlab.convex.regularizers.base import Barrier, BaseRegularizer, mixed_bregman
from regretlab.convex.regularizers.custom import Regularizer
from regretlab.convex.regularizers.entropy import Entropy
from regretlab.convex.regularizers.matrix_entropy import MatrixEntropy
from regretlab.convex.regularizers.squared_norms import Euclidean, Mahalanobis, PNorm
from regretlab.convex.regularizers.tsallis import LogBarrier, Tsallis

__all__ = [
    "Barrier",
    "BaseRegularizer",
    "Entropy",
    "Euclidean",
    "LogBarrier",
    "Mahalanobis",
    "MatrixEntropy",
    "PNorm",
    "Regularizer",
    "Tsallis",
    "mixed_bregman",
]
