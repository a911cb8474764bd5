from darkfactory.adapters.browser.outline import condensed

PAGE = """\
- img "Logo"
- separator
- table:
  - rowgroup:
    - row "Title Read":
      - columnheader "Title"
      - columnheader "Read"
  - rowgroup:
    - 'row "Dune: Messiah"':
      - 'cell "Dune: Messiah"'
      - cell:
        - img
        - checkbox [checked]
    - row "Nothing else"
- list:
  - listitem: separator"""


def test_a_snapshot_keeps_every_text_and_control_once():
    assert condensed(PAGE).split("\n") == [
        '- img "Logo"',
        "- table:",
        "  - row:",
        '    - columnheader "Title"',
        '    - columnheader "Read"',
        "  - row:",
        "    - 'cell \"Dune: Messiah\"'",
        "    - cell:",
        "      - checkbox [checked]",
        '  - row "Nothing else"',
        "- list:",
        "  - listitem: separator",
    ]


def test_a_page_of_one_picture_does_not_become_blank():
    assert condensed("- img") == "- img"
