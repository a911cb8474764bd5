import pytest

from darkfactory.actions.doctor.machine import database
from darkfactory.core.errors import InputError
from darkfactory.ledger.database import SCHEMA, VERSION_TABLE
from darkfactory.ledger.survey import survey


def test_a_survey_neither_creates_nor_migrates(location, opened):
    assert survey(location).format == survey(location).format == ""
    ledger = opened()
    assert survey(location).format == SCHEMA

    def call_it(name):
        with ledger.database.writing() as connection:
            connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '{name}'")

    call_it("0000")
    [(state, message)] = database(survey(location))
    assert (state, survey(location).format) == ("warning", "0000") and "Back it up first" in message
    call_it("9999")
    with pytest.raises(InputError, match="newer Dark Factory"):
        survey(location)
