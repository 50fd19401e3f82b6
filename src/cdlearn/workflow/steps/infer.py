"""The command of the rule `infer`."""

from pathlib import Path

from cdlearn._utils.files import write_text
from cdlearn.experiment.results import Results
from cdlearn.papers.reproduction.rescoring import rescore


def run(settings: Path) -> list[Path]:
    """Score the stored predictions again under the inferred protocol, whose noise scales are fitted
    to the print.
    """
    results = Results.described_by(settings)
    layout = results.layout
    found = rescore(results)
    files = {
        layout.inferred_scores: found.scores,
        layout.inferred_cells: found.cells,
        layout.rank_variants: found.rank_variants,
    }
    return [
        write_text(path, frame.to_csv(index=False, float_format="%.10g"))
        for path, frame in files.items()
    ]
