from cdlearn.datasets.dataset import Dataset as Dataset
from cdlearn.datasets.description import describe as describe
from cdlearn.datasets.loading import load as load
from cdlearn.datasets.own.reading import read as read
from cdlearn.datasets.ratings import from_ratings as from_ratings
from cdlearn.datasets.recovery import Recovery as Recovery
from cdlearn.datasets.recovery import recover as recover
