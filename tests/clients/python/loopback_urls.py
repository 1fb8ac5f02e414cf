"""A schemathesis hook that keeps generated webhook URLs from making the gateway dial anything."""

import os
from typing import Any

import schemathesis

RECEIVER = os.environ["RECEIVER_URL"]
NOT_A_URL = "not a URL"


def confined(value: Any, *, may_be_url: bool) -> Any:
    """Rewrites every `url` in `value`, and any other text that a parser could take for one."""
    if isinstance(value, dict):
        return {
            key: (RECEIVER if isinstance(item, str) else NOT_A_URL)
            if key == "url"
            else confined(item, may_be_url=False)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [confined(item, may_be_url=may_be_url) for item in value]
    if may_be_url and isinstance(value, str):
        return NOT_A_URL
    if may_be_url and isinstance(value, bytes):
        return NOT_A_URL.encode()
    return value


@schemathesis.hook
def before_call(context: schemathesis.HookContext, case: Any, kwargs: dict[str, Any]) -> None:
    # A body that is not an object has no `url` key, yet raw bytes can hold JSON, and a parser may
    # read an array as the fields in order.
    case.body = confined(case.body, may_be_url=True)
