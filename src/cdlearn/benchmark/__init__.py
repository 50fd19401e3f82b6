"""The researcher's job, outside Snakemake: try, list, reuse, report, archive and publish."""
