"""Where things are, on disk and on the CPU."""

import os
from pathlib import Path

BENCH = Path(__file__).resolve().parent.parent
ROOT = BENCH.parent
TARGET = BENCH / "target"
LOGS = TARGET / "logs"
JS = BENCH / "peers/js"
SQL = BENCH / "sql"

FEEDGATE = Path(os.environ.get("FEEDGATE_BIN", ROOT / "target/release/feedgate")).absolute()
LOADGEN = TARGET / "release/loadgen"

SERVER_CORE = "0"
LOAD_CORE = "1"
