from importlib.resources import files

from darkfactory.agents.roles import all_prompts
from darkfactory.core.policy import ROLES


def test_every_prompt_file_belongs_to_a_role():
    prompts = [prompt for role in ROLES for prompt in all_prompts(role)]
    texts = {
        file.name: file.read_text("utf-8") for file in (files("darkfactory.agents") / "prompts").iterdir()
    }
    assert [name for name, text in texts.items() if not any(text in prompt for prompt in prompts)] == []
