"""The polls of all runs on one GitHub account share its API budget."""

from types import SimpleNamespace

from fakeredis import FakeRedis

from planloop.workers.jobs import poll


def test_polls_beyond_an_accounts_share_wait_for_the_next_window(monkeypatch):
    context = SimpleNamespace(store=SimpleNamespace(redis=FakeRedis()))

    def delay(account, now):
        monkeypatch.setattr(poll, "time", SimpleNamespace(time=lambda: now))
        github = SimpleNamespace(account=lambda: account, hourly_budget=lambda: 60)
        return poll._take_from_budget(context, github)

    assert [delay("one", 100) for _ in range(5)] == [0, 0, 0, 81, 82]
    assert delay("another", 100) == delay("one", 181) == 0
