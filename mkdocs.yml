# `make docs` builds this into build/site. docs/site/hooks.py says where the pages come from.
site_name: certified-gp
docs_dir: docs/site
site_dir: build/site
exclude_docs: |
  /*.py
  __pycache__/
hooks: [docs/site/hooks.py]
use_directory_urls: false  # so that the site opens from a folder, without a server
strict: true

validation:
  nav: { omitted_files: warn, not_found: warn }
  links: { not_found: warn, anchors: warn, absolute_links: warn, unrecognized_links: warn }

theme:
  name: material
  font: false  # the site fetches nothing
  features: [content.code.copy, navigation.footer]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }
extra_css: [site.css]

markdown_extensions:
  - md_in_html
  - pymdownx.arithmatex: { generic: true, inline_syntax: [dollar], block_syntax: [dollar] }
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      # The same anchors as on GitHub.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: null
            filters: ["!^_"]
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

# The hooks add the reports and the proofs.
nav:
  - Home: README.md
  - Tutorials:
      - docs/tutorials/botorch.md
      - docs/tutorials/back-end.md
      - docs/tutorials/statuses.md
  - Audits and tests:
      - docs/auditing.md
      - docs/libraries.md
      - docs/monte-carlo.md
      - docs/audit-log.md
      - docs/testing.md
  - Searches:
      - docs/search.md
      - docs/statuses.md
      - docs/problem-file.md
      - docs/posteriors.md
      - docs/boxes.md
      - docs/tables.md
      - docs/campaigns.md
      - docs/pesc.md
      - docs/caveats.md
  - Results:
      - docs/certificates.md
      - docs/reports.md
  - Reference:
      - docs/reference/README.md
      - docs/reference/commands.md
      - docs/reference/audits.md
      - docs/reference/testing.md
      - docs/reference/search.md
      - docs/reference/campaigns.md
      - docs/reference/posteriors.md
      - docs/reference/pesc.md
      - docs/reference/problem.md
      - docs/reference/audit-log.md
      - docs/reference/pesc-file.md
      - docs/reference/files.md
      - docs/reference/limits.md
  - docs/design.md
  - CHANGELOG.md
