# conda env create -f environment.yml && conda activate cdlearn   (from this folder)
name: cdlearn
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - chardet>=7.4
  - filelock
  - formulaic
  - h5py
  - hydra-core
  - jinja2
  - jsonschema
  - matplotlib-base
  - mlflow>=3.18,<4
  - numpy
  - omegaconf
  - openpyxl<4
  - optuna
  - packaging<26 # Snakemake's bound
  - pandas
  - pillow
  - psutil
  - pyarrow
  - pyreadstat
  - pytorch-cpu<3
  - pytorch-lightning>=2.6,<3
  - requests
  - safetensors
  - scikit-learn<2
  - scipy
  - sqlalchemy<2.1 # older MLflow fails with 2.1
  - typer
  - urllib3
  - pip:
      - py3langid
      - snakemake[reports]<10 # not on conda-forge
      - --editable .
