from dataclasses import is_dataclass

from darkfactory.core.fold import fold, refold
from tests.support.ledgers import RUN
from tests.support.records import merged_run


def mutable_parts(value):
    """By identity. Facts and other frozen values may be shared, with all that they hold."""
    if is_dataclass(value) and not value.__dataclass_params__.frozen:
        inner = vars(value).values()
    elif isinstance(value, dict | list | set):
        inner = value.values() if isinstance(value, dict) else value
    else:
        return {}
    return {id(value): value} | {key: part for each in inner for key, part in mutable_parts(each).items()}


def test_a_later_snapshot_shares_nothing_that_can_change():
    events = merged_run()
    earlier = fold(RUN, events[:-1])
    before, after = mutable_parts(earlier), mutable_parts(refold(earlier, events))
    assert [part for key, part in before.items() if key in after] == []
