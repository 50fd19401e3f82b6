"""The estimators. They know nothing of files, Hydra, Snakemake or MLflow."""
