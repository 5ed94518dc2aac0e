"""Reading many runs again and again, as `list --watch` and the dashboard do."""

from ..flows.view import View
from .broker import Broker
from .records import Records

TAKEN_DOWN = "planloop was taken down. `planloop start` or `planloop resume` brings it up."


class Overview:
    def __init__(self, broker: Broker) -> None:
        self.broker = broker
        self._ended: dict[str, View] = {}

    def records(self) -> Records:
        """A server or worker that died is brought back; one that was taken down is not."""
        if not self.broker.is_down:
            self.broker.revive()
        return Records(self.broker.redis, self.broker.is_down)

    def views(self, run_ids: list[str]) -> list[View]:
        """An ended run no longer changes, so it is read once."""
        records = Records(self.broker.redis, self.broker.is_down)
        known = dict(self._ended)
        unknown = [run_id for run_id in run_ids if run_id not in known]
        known.update((view["run"]["id"], view) for view in records.views(unknown))
        views = [known[run_id] for run_id in run_ids if run_id in known]
        self._ended = {view["run"]["id"]: view for view in views if view["run"]["ended_at"]}
        return views
