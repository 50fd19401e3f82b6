"""`make publish`: copy finished experiments to results/published, which is committed and which no rule writes to."""

import json
import shutil
import sys
from pathlib import Path

from cdlearn.layout import RESULTS
from cdlearn.pipeline.job import Job

_PUBLISHED = ("scores.csv", "experiment.json", "report.html", "tables/*", "figures/*.png")


def why_not(root: Path) -> str | None:
    config = json.loads((root / "experiment.json").read_bytes())["config"]
    if config["missing"]:
        return f"it lacks {', '.join(config['missing'])}"
    if any(root.glob("receipts/**/*.failed")):
        return "its last run failed"
    for name in ("score", "present"):
        receipt = root / "receipts" / f"{name}.json"
        if not receipt.exists() or not Job(**json.loads(json.loads(receipt.read_bytes())["job"])).is_done():
            return "its last run did not finish, or its files have changed"
    return None


def publish(root: Path) -> Path:
    target = RESULTS / "published" / root.name
    staging = target.with_name(f".partial-{root.name}")
    shutil.rmtree(staging, ignore_errors=True)
    for path in (path for pattern in _PUBLISHED for path in root.glob(pattern)):
        copy = staging / path.relative_to(root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    shutil.rmtree(target, ignore_errors=True)
    return staging.rename(target)


def main() -> int:
    roots = [path.parent for path in sorted(RESULTS.glob("*/experiment.json"))]
    reasons = {root: why_not(root) for root in roots}
    for root, reason in reasons.items():
        print(f"Did not publish {root}: {reason}." if reason else f"Published {publish(root)}.")
    if not roots:
        print("There is no finished experiment to publish.")
    return int(not roots or any(reasons.values()))


if __name__ == "__main__":
    sys.exit(main())
