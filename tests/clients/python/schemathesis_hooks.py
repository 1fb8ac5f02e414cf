"""Keeps generated requests from making the gateway dial out, and gets them past its first check."""

import os
import zlib
from typing import Any

import schemathesis

RECEIVER = os.environ["RECEIVER_URL"]
NOT_A_URL = "not a URL"

# While the generator varies one field it fills the others with their least value. The gateway
# refuses these, which would hide the field under test.
FILLERS: list[tuple[str, object, object]] = [
    ("event", "", "document.generated"),
    ("name", "", "document.generated"),
    ("receipt", "", os.environ["RECEIPT"]),
    ("expected_version", 0, None),
    ("max_concurrency", 0, 1),
    ("retry_schedule", [], None),
]


def confined(value: Any, *, may_be_url: bool) -> Any:
    """Rewrites every `url` in `value`, and any other text that a parser could take for one."""
    if isinstance(value, dict):
        return {
            key: (RECEIVER if isinstance(item, str | None) else NOT_A_URL)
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
    for field, refused, accepted in FILLERS:
        if isinstance(case.body, dict) and case.body.get(field) == refused:
            case.body[field] = accepted
    # The generator repeats a few keys, which would turn nearly every POST into the same 409.
    if case.headers and case.headers.get("Idempotency-Key"):
        request = repr((case.path, case.path_parameters, case.body)).encode()
        case.headers["Idempotency-Key"] = f"{case.headers['Idempotency-Key']}{zlib.crc32(request)}"
