# `make docs` builds this site. docs/site/hooks.py adds its pages.
site_name: cran-opt
site_description: Energy trading in cloud radio access networks
docs_dir: docs/site
site_dir: build/site
exclude_docs: |
  *.py
  __pycache__/
hooks:
  - docs/site/hooks.py
use_directory_urls: false

strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false  # Pygments does that, so that a page fetches nothing from elsewhere
  navigation_depth: 3
extra_css:
  - style.css

markdown_extensions:
  - tables
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences:
      custom_fences:
        - name: math
          class: equation
          format: !!python/name:pymdownx.superfences.fence_div_format
  - toc:
      toc_depth: 3
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # as on GitHub

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            preload_modules: [formulations, bandit]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Home: README.md
  - Learn:
      - docs/primer.md
      - examples/tour.md
      - docs/model.md
      - docs/glossary.md
  - Run experiments:
      - docs/runs.md
      - docs/policies.md
      - docs/sweeps.md
      - docs/figures.md
      - docs/reinforcement-learning.md
  - Describe your system:
      - docs/scenarios.md
      - docs/networks.md
      - docs/batteries.md
      - docs/your-data.md
  - Work with beams:
      - docs/solvers.md
      - docs/optimum.md
      - docs/beamformers.md
  - Findings:
      - results/README.md
      - docs/denmark.md
      - docs/performance.md
  - Reference:
      - docs/api.md
      - reference/cases.md
      - reference/experiments.md
      - reference/policies.md
      - reference/figures.md
      - CHANGELOG.md
  - For contributors:
      - docs/contributing.md
      - docs/internals.md
