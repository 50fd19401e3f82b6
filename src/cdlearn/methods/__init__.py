"""The estimators. They know nothing of files, Hydra, Snakemake or MLflow."""

from functools import partial

from cdlearn._utils.importing import exports, load_export

__all__ = sorted(exports(__name__))
__getattr__ = partial(load_export, __name__)
