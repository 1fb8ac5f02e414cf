"""Says which of its two signatures each request on stdin passes, the way a receiver would check."""

import base64
import hashlib
import hmac
import json
import sys

from standardwebhooks import Webhook, WebhookVerificationError


def x_signature_passes(secret: str, raw_body: bytes, headers: dict[str, str]) -> bool:
    expected = "sha256=" + hmac.new(secret.encode(), raw_body, hashlib.sha256).hexdigest()
    return hmac.compare_digest(expected, headers["x-signature"])


def standard_passes(secret: str, raw_body: bytes, headers: dict[str, str]) -> bool:
    try:
        Webhook(secret).verify(raw_body, headers)
    except WebhookVerificationError:
        return False
    return True


given = json.load(sys.stdin)
for request in given["requests"]:
    signed = (given["secret"], base64.b64decode(request["body"]), request["headers"])
    print(json.dumps({"x": x_signature_passes(*signed), "standard": standard_passes(*signed)}))
