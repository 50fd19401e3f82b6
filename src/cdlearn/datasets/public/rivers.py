"""Water quality: the chemistry of river water, and what lives in it."""

from pathlib import Path

from scipy.io import loadmat

from cdlearn.datasets.dataset import Dataset
from cdlearn.datasets.ratings import from_ratings


def water_quality(path: Path) -> Dataset:
    """How abundant 14 plants and animals are in a sample of river water."""
    stored = loadmat(path)
    return from_ratings(stored["features"], stored["raw_data"], (0, 5))
