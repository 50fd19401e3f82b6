"""Label enhancement: recover distributions from labels that are only on or off."""

from collections.abc import Sequence

from cdlearn.experiment.protocols._protocol import Protocol
from cdlearn.training import views


class EnhancementProtocol(Protocol):
    """Every row is shown with its logical labels, and scored on its hidden distribution."""

    split = staticmethod(views.all_rows)
    training_view = staticmethod(views.logical_view)
    recovers = True
    paired_test = None  # there is only one set of rows

    def caption(self, baselines: Sequence[str]) -> str:
        """Say how the logical labels are made."""
        return (
            "Methods see each row's features and its logical labels, which are its largest labels "
            "until they hold half the mass. No method sees a distribution, in tuning either."
        )
