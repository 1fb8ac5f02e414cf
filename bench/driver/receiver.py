"""The webhook receiver, and the checks on what it got."""

import hmac
import json
import ssl
import statistics
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .layout import JS, LOAD_CORE, TARGET
from .process import Failure, free_port, output, started, wait_until
from .workload import Figures

SAMPLE_EVERY = 100


@dataclass(frozen=True)
class Receiver:
    pid: int
    origin: str
    #: Its self-signed certificate, if it speaks HTTPS.
    certificate: Path | None

    def url(self, endpoint: int, hanging: bool = False) -> str:
        return f"{self.origin}/{'hang' if hanging else 'hook'}/{endpoint}"

    def figures(self, expected: int, secrets: Sequence[str]) -> Figures:
        """Waits for `expected` requests, and checks their number, order and signatures."""
        wait_until(lambda: self._get("/count") >= expected, f"all {expected} webhooks", 120)
        report = self._get("/report")
        if report["count"] != expected or report["repeatedOrReordered"]:
            raise Failure(
                f"{report['count']} webhooks came for {expected} events, "
                f"{report['repeatedOrReordered']} of them repeated or out of order"
            )
        for sample in report["samples"]:
            secret = secrets[int(sample["path"].rpartition("/")[2])]
            digest = hmac.digest(secret.encode(), sample["body"].encode(), "sha256")
            if sample["signature"] != f"sha256={digest.hex()}":
                raise Failure(f"a webhook to {sample['path']} had a wrong signature")

        if report["latenciesMs"]:
            percentiles = statistics.quantiles(report["latenciesMs"], n=100, method="inclusive")
            return {"p50_ms": percentiles[49], "p99_ms": percentiles[98]}
        warm = report["samples"][len(report["samples"]) // 4 :]
        secs = (warm[-1]["ms"] - warm[0]["ms"]) / 1000
        return {"webhooks_per_s": (len(warm) - 1) * SAMPLE_EVERY / secs}

    def _get(self, path: str) -> Any:
        trust = ssl.create_default_context(cafile=self.certificate) if self.certificate else None
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust)
        with urllib.request.build_opener(*handlers).open(self.origin + path, timeout=30) as answer:
            return json.load(answer)


@contextmanager
def receiver(https: bool = False, timed: bool = False) -> Iterator[Receiver]:
    """A `timed` receiver measures latency. Any other measures its rate after the first quarter."""
    port = free_port()
    env = {"PORT": str(port), "TIMED": "1" if timed else ""}
    certificate, key = TARGET / "receiver.crt", TARGET / "receiver.key"
    if https:
        request = (
            "openssl req -x509 -nodes -days 1 -newkey ec -pkeyopt ec_paramgen_curve:P-256 "
            "-subj /CN=receiver -addext subjectAltName=IP:127.0.0.1 "
            "-addext basicConstraints=critical,CA:FALSE"
        )
        output([*request.split(), "-out", certificate, "-keyout", key])
        env |= {"TLS_CERT": str(certificate), "TLS_KEY": str(key)}
    with started("receiver", ["node", JS / "dist/receiver.js"], LOAD_CORE, env) as child:
        child.await_line("listening")
        scheme = "https" if https else "http"
        yield Receiver(
            child.popen.pid, f"{scheme}://127.0.0.1:{port}", certificate if https else None
        )
