"""Data sets: public, built in, or made from ratings."""

from cdlearn.datasets.catalogue import load
from cdlearn.datasets.dataset import Dataset
from cdlearn.datasets.ratings import from_ratings
from cdlearn.datasets.recovery import Recovery, recover

__all__ = ["Dataset", "Recovery", "from_ratings", "load", "recover"]
