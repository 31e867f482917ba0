"""Dataset layouts, each with its reader and writer, and image decoding."""

from capcheck.datasets.dataset import Dataset
from capcheck.datasets.opening import open_dataset
from capcheck.datasets.options import ReadOptions

__all__ = ["Dataset", "ReadOptions", "open_dataset"]
