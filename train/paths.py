"""Where a checkout finds its data and keeps what it derives from it."""

import os
from pathlib import Path

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("RTSHADOW_DATA", ROOT.parent / "shared" / "data"))
#: The weights behind the shipped networks, in a folder for each stage.
WEIGHTS = ROOT / "train" / "weights"
CACHE = ROOT / ".cache"
