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
            extensions: ["docs/hooks.py:Signatures"]
            filters: ["!^_"]
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - guide.md
  - command-line.md
  - predicting.md
  - learned-distance.md
  - similar.md
  - tables.md
  - weaknesses.md
  - search.md
  - embeddings.md
  - distances.md
  - estimators.md
  - scikit-learn.md
  - scaling.md
  - performance.md
  - accuracy.md
  - Reference:
      - reference.md # docs/hooks.py adds the pages that it generates.
  - Internals:
      - architecture.md
      - exactness.md
      - model-file.md
