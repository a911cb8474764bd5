from importlib.resources import files

from darkfactory.agents.roles import VARIANTS, system_prompt
from darkfactory.core.policy import ROLES


def test_every_prompt_file_belongs_to_a_role_or_a_listed_variant():
    prompts = [system_prompt(role, variant) for role in ROLES for variant in ("", *VARIANTS.get(role, ()))]
    texts = {
        file.name: file.read_text("utf-8") for file in (files("darkfactory.agents") / "prompts").iterdir()
    }
    assert [name for name, text in texts.items() if not any(text in prompt for prompt in prompts)] == []
