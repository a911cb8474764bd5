"""A tool that answers with a picture."""

import base64
import json
import struct

import pytest

from darkfactory.agents.pictures import LARGEST_BYTES, MOST_PICTURES
from darkfactory.agents.tools import Picture
from tests.support.cast import call
from tests.support.model_server import OVERLOADED


def png(mark=b"", width=1280):
    return b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", width, 720) + mark


def look(rig, name, content):
    rig.pages[name] = Picture(content, f"This is {name}.")
    return [call("look", text=name)]


def pictures_in(request):
    results = [block for message in request["messages"] for block in message["content"] if "content" in block]
    parts = [part for result in results if isinstance(result["content"], list) for part in result["content"]]
    return [base64.b64decode(part["source"]["data"]) for part in parts if part["type"] == "image"]


def test_a_picture_is_sent_again_after_a_restart_and_is_stored_only_as_evidence(rig):
    assert rig.fail(look(rig, "home", png(b"home")), OVERLOADED).cause == "transient"
    rig.pages.clear()
    rig.run()

    assert pictures_in(rig.requests[-1]) == [png(b"home")]
    [result] = [entry for entry in rig.stored if "picture" in entry]
    assert rig.evidence.path(result["picture"]).read_bytes() == png(b"home")
    assert base64.b64encode(png(b"home")).decode() not in json.dumps(rig.stored)


@pytest.mark.parametrize(
    ("content", "said"),
    [(b"", "no picture"), (png(width=9000), "too large"), (png(bytes(LARGEST_BYTES)), "too large")],
    ids=["empty", "wide", "heavy"],
)
def test_a_picture_that_the_api_would_refuse_is_replaced_by_words(rig, content, said):
    rig.run(look(rig, "home", content))
    assert pictures_in(rig.requests[-1]) == [] and said in json.dumps(rig.requests[-1]["messages"][-1])


def test_too_many_pictures_start_a_fresh_copy_from_which_each_can_be_retrieved(rig):
    def first_again(_):
        number = next(number for number, entry in enumerate(rig.stored, 1) if "picture" in entry)
        return [call("retrieve_context", message=number)]

    looks = [look(rig, "page x" + "x" * n, png(bytes([n])))[0] for n in range(MOST_PICTURES + 1)]
    rig.run(looks[:-1], looks[-1:], first_again)

    assert [len(pictures_in(request)) for request in rig.requests] == [0, MOST_PICTURES, 0, 1]
    assert pictures_in(rig.requests[-1]) == [png(b"\0")]
