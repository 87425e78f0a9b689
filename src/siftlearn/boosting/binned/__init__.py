"""The source that splits binned numeric and categorical columns, dense or sparse."""

from siftlearn.boosting.binned.blocks import Blocks, pack_blocks
from siftlearn.boosting.binned.source import BinnedSource

__all__ = ["BinnedSource", "Blocks", "pack_blocks"]
