"""Turn pip's installation report into pinned versions: write_constraints.py REPORT OUTPUT."""

import json
import sys
from pathlib import Path

HEADER = "# The versions that data/expected/ is checked with. `make upgrade` writes this file."

report_path, output_path = map(Path, sys.argv[1:])
report = json.loads(report_path.read_text(encoding="utf-8"))
libraries = [item["metadata"] for item in report["install"] if not item["is_direct"]]
pins = sorted(f"{library['name'].lower()}=={library['version']}" for library in libraries)
output_path.write_text("\n".join([HEADER, *pins, ""]), encoding="utf-8")
