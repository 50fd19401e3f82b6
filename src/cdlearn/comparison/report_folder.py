"""Put a comparison's files into a user's folder: ours are replaced or removed, and theirs are kept.

The report ends in the checksum of each file that was written with it. That is how the next
comparison knows them.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from cdlearn._utils.files import sha256
from cdlearn.io.outputs import NotOurs, Output

PAGE_TITLE = "Comparison of methods"
_REPORT = Path("report.html")


def deliver(draft: Path, folder: Path, inputs: Sequence[Path], force: bool) -> list[Path]:
    """Copy the finished draft into the folder.

    Return the files that were left in place of ours, as they were changed.
    """
    names = [path.relative_to(draft) for path in sorted(draft.glob("*/*"))]
    with (draft / _REPORT).open("ab") as report:
        report.writelines(_checksum_line(draft, name) for name in names)
    earlier_report = _earlier_report(folder)

    def is_ours(name: Path) -> bool:
        return bool(earlier_report) and (
            name == _REPORT or _checksum_line(folder, name) in earlier_report
        )

    def may_be_replaced(path: Path, name: Path) -> bool:
        return is_ours(name) or path.read_bytes() == (draft / name).read_bytes()

    names.append(_REPORT)
    outputs = {}
    for name in names:
        try:
            is_spare = partial(may_be_replaced, name=name)
            outputs[name] = Output(folder / name, "comparison", inputs, force, is_spare)
        except NotOurs:
            if not earlier_report:
                raise
    present = [
        path
        for kind in ("tables", "figures")
        for path in (folder / kind).glob("*")
        if path.is_file()
    ]
    for path in present:
        name = path.relative_to(folder)
        is_input = any(path.samefile(file) for file in inputs)
        if name not in names and is_ours(name) and not is_input:
            path.unlink()
    for name, output in outputs.items():
        output.write((draft / name).read_bytes())
    return [folder / name for name in names if name not in outputs]


def _earlier_report(folder: Path) -> bytes:
    """Return the report of an earlier comparison in this folder, or nothing."""
    content = (folder / _REPORT).read_bytes() if (folder / _REPORT).is_file() else b""
    is_ours = f"<title>{PAGE_TITLE} ".encode() in content and content.endswith(b" -->\n")
    return content if is_ours else b""


def _checksum_line(folder: Path, name: Path) -> bytes:
    return f"<!-- {sha256(folder / name)} {name.as_posix()} -->\n".encode(errors="replace")
