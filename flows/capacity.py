"""Why the API turned a session away, and when to ask it again."""

from .reports import Rejection, Window
from .stream import Event, Limit

FAMILIES = ("opus", "sonnet", "haiku", "fable")
AFTER_RESET = 1
SHORTEST_GAP = 2
LONGEST_GAP = 600
# The first gap between probes and the longest, in seconds. Each rejection doubles it.
GAPS = {
    "window": (60, LONGEST_GAP),
    "credits": (30, LONGEST_GAP),
    "rate-limit": (3, 120),
    "overload": (3, 120),
    "authentication": (LONGEST_GAP, LONGEST_GAP),
}
CHECKING = Rejection(kind="overload", message="another run's check of the account")
"""Stands in for a rejection while nothing is known and another run's probe is on its way."""


def classify(failure: Event, limit: Limit) -> Rejection | None:
    """What a session's last failed request and last word on limits mean. Prose is never read."""
    status = failure.api_error_status or failure.error_status
    if failure.error == "authentication_failed" or status == 401:
        return Rejection(kind="authentication")
    if failure.error == "billing_error" or status == 402:
        return Rejection(kind="credits")
    # Past its window, an account with extra usage is still served.
    if limit.status == "rejected" and not (
        limit.is_using_overage or limit.overage_status.startswith("allowed")
    ):
        # Overage fields come with ordinary limits too, so a reset time is looked for first.
        if limit.resets_at and limit.rate_limit_type != "overage":
            return _window(limit)
        if limit.error_code == "credits_required" or limit.rate_limit_type == "overage":
            return Rejection(kind="credits")
        if limit.rate_limit_type:
            return _window(limit)
        spent = limit.overage_disabled_reason == "out_of_credits"
        return Rejection(kind="credits" if spent else "rate-limit")
    if failure.api_error == "usage_limit_reached":
        return _window(Limit())
    if failure.error == "rate_limit" or status == 429:
        return Rejection(kind="rate-limit")
    if (
        failure.error in ("server_error", "overloaded")
        or failure.api_error == "connection_failed"
        or status == 408
        or status >= 500
    ):
        return Rejection(kind="overload")
    return None


def windows_of(limit: Limit) -> list[Window]:
    named = {limit.rate_limit_type: limit} if limit.rate_limit_type and limit.utilization else {}
    return [
        Window(name=name, utilization=use.utilization, resets_at=use.resets_at or None)
        for name, use in {**named, **limit.unified_windows}.items()
    ]


def reserved(windows: list[Window], reserve: float, model: str, now: float) -> Rejection | None:
    """The window, if any, of which only the user's reserve is left. The last to reset counts."""
    used = [
        window
        for window in windows
        if reserve > 0
        and round(window.utilization + reserve, 6) >= 1
        and (window.resets_at or 0) > now
        and family(window.name) in (None, model)
    ]
    if not used:
        return None
    window = max(used, key=lambda window: window.resets_at or 0)
    message = f"the {reserve:.0%} reserve of {_name(window.name)}"
    return Rejection(kind="window", message=message, resets_at=window.resets_at)


def next_probe(rejection: Rejection, earlier: int, now: float) -> float:
    """When to ask again, after this rejection and `earlier` ones in a row."""
    first, longest = GAPS[rejection.kind]
    doubling = 2 ** min(earlier, 10)
    gap = min(first * doubling, longest)
    if rejection.resets_at is not None:
        left = rejection.resets_at - now
        if left <= 0:
            # A reset just past is a matter of clocks; the older it is, the less it says.
            gap = min(-left, SHORTEST_GAP * doubling, longest)
        elif rejection.kind == "window":
            gap = min(gap, left + AFTER_RESET)
        else:  # the API has said how long to stay away
            gap = min(left + AFTER_RESET, LONGEST_GAP)
    return now + max(gap, SHORTEST_GAP)


def explain(rejection: Rejection) -> str:
    """What is in the way, in words that can follow "held by"."""
    if rejection.kind == "window" or rejection == CHECKING:
        return rejection.message or "a usage limit"
    return {
        "rate-limit": "a rate limit",
        "credits": "an empty credit balance",
        "overload": "an overloaded or unreachable API",
        "authentication": "a refused login",
    }[rejection.kind]


def family(name: str) -> str | None:
    """The kind of model that an alias, a model's id or a window's name stands for."""
    return next((family for family in FAMILIES if family in name.lower()), None)


def _window(limit: Limit) -> Rejection:
    return Rejection(
        kind="window",
        message=_name(limit.rate_limit_type),
        resets_at=limit.resets_at or None,
        model=family(limit.rate_limit_type),
    )


def _name(window: str) -> str:
    spans = {"five_hour": "five-hour", "seven_day": "weekly"}
    span = next((words for start, words in spans.items() if window.startswith(start)), None)
    model = family(window)
    return (f"the {span} usage limit" if span else "a usage limit") + (
        f" for {model.title()}" if model else ""
    )
