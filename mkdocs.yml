site_name: rulelens
site_description: Turn trained neural classifiers into rules that people can read.
site_dir: build/site
# Links end in .html, so that the built site also opens straight from the disk.
use_directory_urls: false
exclude_docs: |
  *.py
  __pycache__/

# The site fetches nothing from other hosts. Web fonts would, and so would `repo_url` and Mermaid diagrams.
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

# Adds README.md, CONTRIBUTING.md and CHANGELOG.md from the repository's root.
hooks: [docs/root_pages.py]
watch: [src, README.md, CONTRIBUTING.md, CHANGELOG.md]

# With --strict, each of these warnings fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      # GitHub's way to name anchors, so that one link works in both places.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 2
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - Overview: README.md
  - Tutorials:
      - tutorial-tabular.md
      - tutorial-text.md
      - tutorial-numbers.md
  - Python:
      - library.md
      - rules.md
      - selection.md
  - Methods:
      - methods/distill.md
      - methods/trees.md
      - methods/deepred.md
      - methods/eclaire.md
      - methods/hypinv.md
      - methods/trepan.md
      - methods/bdt.md
      - methods/c45.md
      - methods/cn2.md
      - methods/surrogate.md
      - own-method.md
  - Using rules:
      - report.md
      - audit.md
      - editing.md
      - reasons.md
      - changes.md
      - exports.md
  - Inputs:
      - data.md
      - text.md
      - models.md
      - inputs.md
      - text-models.md
      - model-files.md
      - lectures.md
  - Experiments:
      - runs.md
      - sweeps.md
      - tuning.md
      - analysis.md
      - cluster.md
  - Results:
      - benchmarks.md
      - paper.md
  - API reference:
      - reference/functions.md
      - reference/results.md
      - reference/extractors.md
      - reference/own-method.md
      - reference/extending.md
  - Development:
      - architecture.md
      - CONTRIBUTING.md
      - CHANGELOG.md
