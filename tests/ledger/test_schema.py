from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from darkfactory.core.errors import InputError
from darkfactory.ledger.database import MIGRATIONS, SCHEMA, VERSION_TABLE
from darkfactory.ledger.runs import Ledger
from darkfactory.ledger.tables import Table
from tests.ledger.test_records import at_once
from tests.support.ledgers import REQUESTED, RUN


def test_the_migrations_make_exactly_the_tables(ledger):
    assert ScriptDirectory(str(MIGRATIONS)).get_heads() == [SCHEMA]
    with ledger.database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, Table.metadata) == []


def test_a_newer_schema_is_refused_and_left_alone(ledger, opened):
    with ledger.database.writing() as connection:
        connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(InputError, match=r"written by a newer Dark Factory\. Upgrade.*9999"):
        opened()
    with ledger.database.reading() as connection:
        assert connection.exec_driver_sql(f"SELECT * FROM {VERSION_TABLE}").all() == [("9999",)]


def test_many_may_migrate_and_create_the_same_run_at_once(opened):
    at_once(6, lambda _: opened().create(RUN, REQUESTED))
    assert len(opened().events(RUN)) == 1


def test_a_damaged_file_is_named_with_the_fix(tmp_path):
    (tmp_path / "ledger.db").write_text("not a database, but long enough to have a header\n" * 10)
    with pytest.raises(InputError, match=r"ledger\.db cannot be read.*Restore it"):
        Ledger(tmp_path / "ledger.db")


def test_many_may_open_a_new_ledger_at_once_whatever_its_folder_is_called(tmp_path):
    (folder := tmp_path / "50% done? #1").mkdir()
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: Ledger(folder / "ledger.db").create(RUN, REQUESTED), range(6)))
    assert len(Ledger(folder / "ledger.db").events(RUN)) == 1
