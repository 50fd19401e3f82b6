"""Write tables and figures to their files, and all of them to one self-contained page."""

import base64
import textwrap
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib.backends.backend_agg import FigureCanvasAgg

from cdlearn._files import atomic, write_text
from cdlearn.reporting.figure import Figure, styled
from cdlearn.reporting.table import Best, Table

ASSETS = Path(__file__).with_name("assets")


@dataclass
class Report:
    title: str
    about: str
    sections: dict[str, list[Table | Figure]]
    missing: list[str] = field(default_factory=list)
    footer: str = ""

    @property
    def warning(self) -> str:
        return f"Incomplete: missing {', '.join(self.missing)}." if self.missing else ""

    def write(self, folder: Path) -> list[Path]:
        items = [item for section in self.sections.values() for item in section]
        for name in ("tables", "figures"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        written: list[Path] = []
        for item in items:
            item.caption = f"{item.caption} {self.warning}".strip()
            written += self._write_table(item, folder) if isinstance(item, Table) else self._write_figure(item, folder)
        inputs = [rf"\input{{{item.name}}}\clearpage" for item in items if isinstance(item, Table)]
        preamble = [
            r"\documentclass{article}",
            r"\usepackage[margin=15mm]{geometry}",
            r"\usepackage{booktabs,graphicx}",
        ]
        document = "\n".join([*preamble, r"\begin{document}", *inputs, r"\end{document}", ""])
        written.append(write_text(folder / "tables" / "all_tables.tex", document))
        return [*written, write_text(folder / "report.html", self._html(folder))]

    def _write_table(self, table: Table, folder: Path) -> list[Path]:
        if self.missing:
            table.data = table.data.assign(missing="; ".join(self.missing))
        forms = {"csv": table.csv(), "md": table.markdown(), "tex": table.latex()}
        return [write_text(folder / "tables" / f"{table.name}.{suffix}", text) for suffix, text in forms.items()]

    def _write_figure(self, figure: Figure, folder: Path) -> list[Path]:
        paths = [folder / "figures" / f"{figure.name}.{suffix}" for suffix in ("png", "pdf")]
        with styled():
            if self.missing:
                figure.canvas.text(0, -0.01, textwrap.fill(self.warning, 110), fontsize=7, va="top")
            # Lay it out once, for both formats: that is the slow part.
            FigureCanvasAgg(figure.canvas)
            if engine := figure.canvas.get_layout_engine():
                engine.execute(figure.canvas)
                figure.canvas.set_layout_engine(None)
            box = figure.canvas.get_tightbbox().padded(0.08)
            for path in paths:
                with atomic(path) as scratch:
                    figure.canvas.savefig(
                        scratch, bbox_inches=box, metadata={"CreationDate": None} if path.suffix == ".pdf" else {}
                    )
        return paths

    def _html(self, folder: Path) -> str:
        environment = Environment(
            loader=FileSystemLoader(ASSETS),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.tests |= {
            "best": lambda cell: isinstance(cell, Best),
            "table": lambda item: isinstance(item, Table),
        }

        def embedded(figure: Figure) -> str:
            return base64.b64encode((folder / "figures" / f"{figure.name}.png").read_bytes()).decode()

        sections = {title: items for title, items in self.sections.items() if items}
        return environment.get_template("report.html").render(report=self, sections=sections, embedded=embedded)
