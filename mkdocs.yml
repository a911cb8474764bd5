site_name: Dark Factory
site_dir: build/site
use_directory_urls: false

theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: black }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: black }

markdown_extensions:
  - toc: { permalink: true }
  - pymdownx.highlight
  - pymdownx.superfences

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - index.md
  - limits.md
  - Using it:
      - runs.md
      - approving.md
      - specs.md
      - configuration.md
      - gitlab.md
  - What is checked:
      - gate.md
      - acceptance.md
      - scripts.md
      - documentation.md
      - receipts.md
  - Operating it:
      - operating.md
      - notifications.md
      - environments.md
      - sandboxes.md
      - ledger.md
      - scaling.md
      - security.md
  - Reference:
      - reference/commands.md
      - reference/toml.md
      - reference/settings.md
  - Measurements:
      - benchmarks.md
      - Reliability: reliability.md
  - Changing it:
      - architecture.md
      - extending.md
      - development.md
