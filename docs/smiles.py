"""Draw the README's picture, from two made-up faces: python docs/smiles.py OUT.svg."""

import sys

import matplotlib.pyplot as plt
import numpy as np

LABELS = ["joy", "surprise", "fear"]
TOP_OF_SCALE = 5
RATINGS = {"faint smile": np.array([1.5, 0.6, 0.3]), "broad smile": np.array([4.5, 1.8, 0.9])}
COLOURS = ["#9ecae1", "#08519c"]

plt.rcParams.update({"svg.hashsalt": "cdlearn", "svg.fonttype": "none", "font.size": 10})
plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False, "axes.titlesize": 10})
figure, (left, middle, right) = plt.subplots(
    1, 3, figsize=(9, 2.5), width_ratios=[3, 3, 4], layout="constrained"
)
for shift, colour, (face, ratings) in zip([-0.2, 0.2], COLOURS, RATINGS.items(), strict=True):
    intensities = ratings / (TOP_OF_SCALE * len(LABELS))
    panels = {
        left: ratings,
        middle: ratings / ratings.sum(),
        right: np.append(intensities, 1 - intensities.sum()),
    }
    for axes, heights in panels.items():
        places = np.arange(len(heights))
        axes.bar(places + shift, heights, width=0.4, color=colour, label=face)
        axes.set_xticks(places, [*LABELS, "background"][: len(heights)])
left.set(title="Two faces' ratings\ndiffer in strength", ylim=(0, TOP_OF_SCALE))
middle.set(title="Their label distributions\nare the same", ylim=(0, 1))
right.set(title="A background term\nkeeps the difference", ylim=(0, 1))
left.legend(frameon=False)
figure.savefig(sys.argv[1], metadata={"Date": None, "Creator": None})
