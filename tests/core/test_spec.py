import json
import subprocess
import sys

from darkfactory.core.spec import Spec
from tests.core.sample_spec import DOCUMENT, spec_with


def test_markdown_is_the_title_and_the_sections():
    assert spec_with().markdown == DOCUMENT


def test_sections_can_be_left_out():
    text = spec_with().markdown_without("As-Is Baseline", "No such section")
    assert "Baseline" not in text and "notes/__init__.py" not in text
    assert "## Goal" in text and "AC-2" in text


def test_a_store_that_sorts_keys_does_not_reorder_the_spec():
    spec = spec_with({"Risks": "Few.", "Decisions": "- Pat: yes", "Appendix": "More."})
    stored = json.dumps(spec.model_dump(), sort_keys=True)
    assert Spec.model_validate_json(stored).markdown == spec.markdown
    assert list(spec.sections)[-4:] == ["Open Items", "Decisions", "Appendix", "Risks"]


def test_what_the_command_line_imports_pulls_in_no_heavy_library():
    code = (
        "import sys, darkfactory.core.spec, darkfactory.adapters.issues, darkfactory.adapters.browser;"
        "print({'markdown_it', 'gitlab', 'requests', 'playwright'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
