"""OpenHands' default coding agent on one task. This runs in that peer's own environment."""

import os
import sys
from pathlib import Path

from openhands.sdk import LLM, Conversation
from openhands.tools.preset.default import get_default_agent

model, task = sys.argv[1:]
llm = LLM(model=model, api_key=os.environ["ANTHROPIC_API_KEY"], base_url=os.environ["ANTHROPIC_BASE_URL"])
conversation = Conversation(
    get_default_agent(llm, cli_mode=True), workspace=Path.cwd(), persistence_dir=Path.home(), visualizer=None
)
conversation.send_message(task)
conversation.run()
conversation.close()
