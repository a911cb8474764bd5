"""A sample of `make defects`."""

from tests.defects.planted import DEFECTS, build
from tests.defects.scripts import SCRIPTS
from tests.defects.trial import assert_caught, stand_for


def test_every_defect_still_fits_the_application():
    builds = [tuple(build(defect).values()) for defect in (None, *DEFECTS.values())]
    assert len(set(builds)) == len(builds) > 10


def test_a_wrong_role_passes_the_unit_tests_and_fails_only_its_own_script(world):
    with stand_for(world, defect := DEFECTS["wrong role allowed"]) as stand:
        assert_caught(stand, defect)
        played = stand.play(SCRIPTS["adding"])
    assert played.passed, played.message
