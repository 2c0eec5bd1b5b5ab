"""A scripted producer: attempt N replaces the prompt with the Nth file of ideas/."""

import json
import os
from pathlib import Path

request = json.loads(Path(os.environ["CRUCIBLE_REQUEST"]).read_text())
idea = sorted(Path("ideas").iterdir())[request["attempt"] - 1]
Path("prompt.txt").write_text(idea.read_text())
