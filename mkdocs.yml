site_name: nearkin
site_description: Exact, reproducible and fast k-nearest-neighbour learning
site_dir: build/site
strict: true
use_directory_urls: false # So that the site opens from a folder, with no server.
hooks: [docs/hooks.py]
exclude_docs: |
  /*.py
  __pycache__/
not_in_nav: /examples/
watch: [README.md, src]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: { warn_missing_types: false }
            extensions: ["docs/hooks.py:Corrections"]
            filters: ["!^_"]
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Install: install.md
  - Tutorial: tutorial.md
  - Tasks:
      - tasks/churn.md
      - tasks/prices.md
      - tasks/duplicates.md
      - tasks/semantic-search.md
      - tasks/point-cloud.md
      - tasks/clustering.md
      - tasks/dask.md
  - The method:
      - guide.md
      - performance.md
      - accuracy.md
  - Switching:
      - scikit-learn.md
      - scipy.md
      - faiss.md
  - Topics:
      - training.md
      - serving.md
      - tables.md
      - search.md
      - estimators.md
      - distances.md
  - Reference:
      - reference.md # docs/hooks.py adds the pages that it generates.
  - Changelog: CHANGELOG.md
  - Internals:
      - internals/README.md
      - architecture.md
      - exactness.md
      - internals/training.md
      - internals/predictions.md
      - internals/similar.md
      - internals/link.md
      - internals/tables.md
      - internals/search.md
      - internals/distances.md
      - internals/estimators.md
      - internals/model-file.md
