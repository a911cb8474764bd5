"""`make defects`: replay catches every planted defect, and never blames the correct build."""

import time

import pytest

from tests.defects.planted import DEFECTS
from tests.defects.scripts import SCRIPTS
from tests.defects.trial import assert_caught, exported_outcomes, stand_for

REPLAYS = 20

pytestmark = pytest.mark.timeout(3600)


@pytest.mark.parametrize("name", DEFECTS)
def test_a_defect_is_caught(world, name):
    defect = DEFECTS[name]
    with stand_for(world, defect) as stand:
        played = assert_caught(stand, defect)
        assert stand.second_look(SCRIPTS[defect.script], played) == (played, False)


def test_the_correct_build_passes_every_replay(world):
    with stand_for(world) as stand:
        for number in range(1, REPLAYS + 1):
            started = time.monotonic()
            for key, script in SCRIPTS.items():
                played = stand.play(script)
                assert played.passed, f"Replay {number}, {key}: {played.message}\n{played.page}\n{played.log}"
            print(f"Replay {number}: {len(SCRIPTS)} scripts passed in {time.monotonic() - started:.1f} s")


def test_exported_tests_pass_on_the_correct_build(tmp_path):
    assert exported_outcomes(tmp_path, SCRIPTS) == {f"test_{key}": "passed" for key in SCRIPTS}


@pytest.mark.parametrize("name", DEFECTS)
def test_an_exported_test_catches_the_defect_too(tmp_path, name):
    defect = DEFECTS[name]
    assert exported_outcomes(tmp_path, [defect.script], defect) == {f"test_{defect.script}": "failed"}
