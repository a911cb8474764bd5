from darkfactory.core.outline import ITEMISED, outline

DOCUMENT = """\
# Alben

## Anforderung 1
### Kriterien
1. Ein Album lässt sich anlegen.
   - mit einem Datum
2. Ein leeres Album lässt sich löschen.

## Anforderung 2
### Kriterien
- Gruppen
  - [ ] Ein Foto lässt sich verschieben.

| Feld | Regel |
|---|---|
| Name | Pflicht |

```gherkin
# not a heading
Scenario: Sorting
```
"""


def test_every_heading_item_row_and_scenario_is_a_part_even_when_its_words_repeat():
    assert outline(DOCUMENT) == {
        1: "Alben",
        3: "Anforderung 1",
        4: "Kriterien",
        5: "Ein Album lässt sich anlegen.",
        7: "Ein leeres Album lässt sich löschen.",
        9: "Anforderung 2",
        10: "Kriterien",
        11: "Gruppen",
        12: "[ ] Ein Foto lässt sich verschieben.",
        16: "Name | Pflicht",
        20: "Scenario: Sorting",
    }
    assert outline(DOCUMENT.replace("\n", "\r\n")) == outline(DOCUMENT)


def test_a_long_document_keeps_its_main_headings_and_all_its_criteria():
    notes = "".join(f"- note {number}\n" for number in range(ITEMISED))
    document = f"## Design\n#### Detail\n{notes}- **FR-007**: Export\n## Acceptance\n### Search\n- It finds\n"

    assert list(outline(document).values()) == [
        "Design",
        "**FR-007**: Export",
        "Acceptance",
        "Search",
        "It finds",
    ]


def test_prose_and_empty_items_have_no_parts():
    assert outline("Just a sentence.\nAnd another.") == outline("-") == outline("-\n-\n#\n") == {}
