from cdlearn.datasets.catalogue import load as load
from cdlearn.datasets.dataset import Dataset as Dataset
from cdlearn.datasets.rating_search import Recovery as Recovery
from cdlearn.datasets.rating_search import recover as recover
from cdlearn.datasets.ratings import from_ratings as from_ratings
from cdlearn.datasets.user_files import read as read
