"""Builds whatever is missing or stale."""

import os
import shutil
import subprocess
from pathlib import Path

from .layout import BENCH, JS, ROOT, TARGET
from .process import Failure, output

NODE_MAJOR = 22


def everything(product: bool) -> None:
    if product and "FEEDGATE_BIN" not in os.environ:
        _run("cargo build --release --locked", ROOT)
    _run("cargo build --release --locked --quiet", BENCH)
    _put_node_on_path()
    if _stale(JS / "node_modules/.package-lock.json", [JS / "package-lock.json"]):
        _run("npm ci --no-audit --no-fund", JS)
    if _stale(JS / "dist/contract.js", list(JS.glob("src/*.ts"))):
        _run("npx tsc", JS)


def _put_node_on_path() -> None:
    """pg-boss needs a recent Node. Where the machine's is older, conda-forge's is used."""
    if shutil.which("node") and int(output(["node", "-v"])[1:].split(".")[0]) >= NODE_MAJOR:
        return
    prefix = TARGET / "node"
    if not (prefix / "bin/node").exists():
        if not shutil.which("micromamba"):
            raise Failure(f"put Node {NODE_MAJOR} or later, or micromamba, on PATH")
        _run(f"micromamba create -qy -p ./node -c conda-forge nodejs={NODE_MAJOR}", TARGET)
    os.environ["PATH"] = f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"


def _stale(product: Path, sources: list[Path]) -> bool:
    return not product.exists() or any(s.stat().st_mtime > product.stat().st_mtime for s in sources)


def _run(command: str, folder: Path) -> None:
    if subprocess.run(command.split(), cwd=folder, check=False).returncode != 0:
        raise Failure(f"`{command}` failed in {folder}")
