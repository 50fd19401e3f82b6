site_name: cdlearn
site_description: Label distribution learning, from the benchmark to absolute ratings
use_directory_urls: false # so that site/index.html opens from the disk
hooks: [docs/hooks.py]

# Paths are those of the repository: see docs/hooks.py.
nav:
  - Home: README.md
  - Getting started: docs/getting-started.md
  - Glossary: docs/glossary.md
  - How to:
      - Rerun the paper: docs/rerun-the-paper.md
      - Browse the runs in MLflow: docs/mlflow.md
      - Add your own method: docs/own-method.md
      - Train a network on pictures: docs/deep-method.md
      - Other tasks, and label enhancement: docs/own-task.md
      - Change CDL-LD: docs/extend-cdl-ld.md
      - Write an experiments section: docs/experiments-section.md
      - Predict ratings of texts: docs/word-norms.md
      - Predict ratings of pictures: docs/pictures.md
      - Start from raters' answers: docs/own-data.md
      - Start from votes: docs/votes.md
      - From norms to findings: docs/findings.md
      - Language models: docs/language-models.md
      - Qualtrics, and other layouts: docs/reshape.md
  - Results:
      - What reproduces: docs/reproduction.md
      - The standard benchmark: docs/benchmark.md
      - Twelve rated data sets: docs/ratings.md
      - Speed and memory: docs/performance.md
  - Explanations:
      - The methods: docs/methods.md
      - Learning the background: docs/background.md
      - How a model is checked: docs/validation.md
      - Encoders: docs/encoders.md
  - Reference:
      - Command line: docs/cli.md
      - Python: docs/api.md
      - Reading files: docs/reference.md
      - Pipeline and settings: docs/pipeline.md
      - Data sets: data/README.md
      - Compatibility: docs/compatibility.md
      - Changelog: CHANGELOG.md
  - Development:
      - Contributing: CONTRIBUTING.md
      - Architecture: docs/architecture.md

theme:
  name: material
  font: false # no requests to other hosts
  # Without a column for the table of contents, the code blocks fit the page.
  features: [navigation.sections, navigation.footer, toc.integrate, content.code.copy]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - toc: { permalink: true, toc_depth: 3 }
  - pymdownx.highlight
  - pymdownx.superfences

# docs/hooks.py writes this file. Material's own would come from another host.
extra:
  polyfills: [assets/iframe-worker.js]

plugins:
  - search
  - offline
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            # Our packages export their names lazily, so only an import finds them.
            force_inspection: true
            filters: ["!^_", "!^set_.*_request$", "!^abilities$"]
            heading_level: 3
            line_length: 88
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
