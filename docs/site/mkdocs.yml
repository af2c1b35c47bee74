# `make docs` builds the manual as a site that works offline.
site_name: fbnclass
docs_dir: ..
site_dir: ../../build/site
exclude_docs: /site/
use_directory_urls: false
hooks: [hooks.py]

theme:
  name: readthedocs
  highlightjs: false  # it would be loaded from the network

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [../..]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warnings: false}  # a docstring may skip a plain parameter
            heading_level: 3
            members: false
            merge_init_into_class: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Getting started: [walkthrough.md, gui.md, brainnetclass.md]
  - Running a study: [inputs.md, pipelines.md, signals.md, methods.md, methods-sparse.md, choosing.md, validation.md, study.md, predict.md]
  - Reading the results: [report.md, metrics.md, outputs.md]
  - Other ways to run: [containers.md, clusters.md, python.md]
  - Reference: [options.md, api.md, performance.md, reproduction.md, CHANGELOG.md, contributing.md]
