from darkfactory.core.facts import Asked, Decided, Directed, Tidied
from darkfactory.ledger import notices
from tests.ledger.test_records import at_once
from tests.support.ledgers import RUN


def occasions(ledger):
    return sorted(notice.occasion for notice in notices.due(ledger.database))


def block_the_merge(ledger, name):
    ledger.append(RUN, Asked(id=name, topic="landing", subject="abc", title="", text="", choices=("retry",)))


def retry(ledger, name):
    ledger.append(RUN, Decided(asking=name, choice="retry", by="reconcile", via="reconciler"))


def test_a_blocked_merge_that_was_being_retried_when_its_notice_fell_due_is_told_the_next_time(ledger):
    block_the_merge(ledger, "first")
    retry(ledger, "first")
    notices.address(ledger.database, *notices.due(ledger.database), ["told", "too-late"])
    for notice in notices.due(ledger.database):
        notices.move(ledger.database, notice, "sent" if notice.block == "told" else "overtaken")

    block_the_merge(ledger, "second")

    assert [(notice.block, notice.state) for notice in notices.due(ledger.database)] == [("too-late", "due")]


def test_the_end_is_one_occasion_and_so_is_a_merge_that_stays_blocked(ledger):
    for name in ("first", "second"):
        block_the_merge(ledger, name)
        retry(ledger, name)
    ledger.append(RUN, Directed(verb="cancel", by="Pat"))
    ledger.append(RUN, Tidied(outcome="done"))

    assert occasions(ledger) == ["end", "landing-abc"]


def test_of_many_senders_one_claims_a_notice_and_its_death_is_seen_by_the_next(ledger, opened):
    ledger.append(RUN, Directed(verb="cancel", by="Pat"))
    [unaddressed] = notices.due(ledger.database)
    at_once(4, lambda number: notices.address(ledger.database, unaddressed, [f"slack-webhook/{number}"]))
    [notice] = notices.due(ledger.database)

    claims = at_once(6, lambda _: notices.move(ledger.database, notice, "sending", 0))

    assert len(list(filter(None, claims))) == 1
    restarted = opened().database
    [abandoned] = notices.due(restarted)
    assert (abandoned.state, abandoned.tries) == ("sending", 1)
    assert notices.move(restarted, abandoned, "due", 600)
    assert notices.due(restarted) == [] and notices.move(restarted, notice, "sending", 0) is None
