import pytest

from tests.support.ledgers import ledger_with_run


@pytest.fixture
def ledger(tmp_path):
    return ledger_with_run(tmp_path)
