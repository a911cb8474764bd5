"""The smallest run that has every kind of side effect, and a model that answers the same request alike."""

from tests.support.cast import Cast, call, role_of, submit
from tests.support.world import CHECKED

FILES = {"darkfactory.toml": f'{CHECKED}[uat]\nseed = "true"\n'}
COMMANDS = ("echo first >> ran.txt", "echo second >> ran.txt")


def run_command(command):
    return call("run_command", command=command)


def answer(request, commands=COMMANDS):
    """A function of the request alone, so that a call which is made again changes nothing."""
    turn = sum(message["role"] == "assistant" for message in request["messages"])
    steps = [{"do": "run", "command": "cat index.html"}, {"do": "expect_text", "text": "Hello"}]
    readme = call("write_file", path="README.md", content="# Greeter\n\nIt greets by name.\n")
    match role_of(request):
        case "coder" if turn < len(commands):
            return [run_command(commands[turn])]
        case "coder":
            return submit({"names.py": 'NAMES = ["Pat"]\n'})
        case "tester":
            return [call("submit_script", steps=steps)]
        case "documenter":
            return [readme, call("submit_docs", summary="Described.")]
    return Cast()(request)
