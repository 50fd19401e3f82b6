"""Data sets: public, built in, made from ratings, or read from your own files."""

from cdlearn.datasets.catalogue import load
from cdlearn.datasets.dataset import Dataset
from cdlearn.datasets.own import read
from cdlearn.datasets.ratings import from_ratings
from cdlearn.datasets.recovery import Recovery, recover

__all__ = ["Dataset", "Recovery", "from_ratings", "load", "read", "recover"]
