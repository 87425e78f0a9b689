"""Projections and neighbours that take tables with holes."""

from siftlearn.projection.discriminant import DiscriminantProjection
from siftlearn.projection.kernel_pca import KernelPCA
from siftlearn.projection.neighbors import nearest_neighbors
from siftlearn.projection.pca import PCA
from siftlearn.projection.tsne import TSNE

__all__ = ["PCA", "TSNE", "DiscriminantProjection", "KernelPCA", "nearest_neighbors"]
