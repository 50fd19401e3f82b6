"""A multilayer perceptron. It is an ordinary LightningModule, so copy it to start your own."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.nn import functional

from cdlearn.methods.cdl_ld.definition import EvidenceNetwork, amse


class MLP(LightningModule):
    """A multilayer perceptron, as an ordinary LightningModule.

    Give it to `Network`, or copy it to start your own.

    Parameters
    ----------
    n_features : int
        The width of the input.
    n_labels : int
        The number of labels.
    hidden_layers : sequence of int, default=(64,)
        The widths of the ReLU layers.
    loss : {"kl", "amse"}, default="kl"
        With "amse" it is the evidence network of CDL-LD, and predicts a background too.
    dropout : float, default=0.0
        The share of hidden units that is dropped in training.
    learning_rate : float, default=1e-3
        Adam's learning rate.
    weight_decay : float, default=1e-4
        Adam's weight decay.
    """

    def __init__(
        self,
        n_features: int,
        n_labels: int,
        hidden_layers: Sequence[int] = (64,),
        loss: str = "kl",
        dropout: float = 0.0,
        learning_rate: float = 1e-3,
        weight_decay: float = 1e-4,
    ) -> None:
        super().__init__()
        if loss not in ("kl", "amse"):
            raise ValueError(f"loss must be 'kl' or 'amse'; got {loss!r}.")
        self.loss = loss
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        widths = [n_features, *hidden_layers]
        self.layers = nn.Sequential()
        for inputs, outputs in pairwise(widths):
            self.layers.extend([nn.Linear(inputs, outputs), nn.ReLU(), nn.Dropout(dropout)])
        self.layers.append(nn.Linear(widths[-1], n_labels))

    def forward(self, x: Tensor) -> Tensor:
        """Return label distributions or, with the loss "amse", concentration distributions."""
        if self.loss == "kl":
            return self.layers(x).softmax(dim=1)
        evidence = functional.softplus(self.layers(x))
        # The background's mass is c.
        masses = functional.pad(evidence, (0, 1), value=evidence.shape[1])
        return masses / masses.sum(dim=1, keepdim=True)

    def label_distribution(self, concentration: Tensor) -> Tensor:
        """Spread the background of "amse" evenly over the labels, as CDL-LD does."""
        return EvidenceNetwork.label_distribution(concentration)

    def mean_loss(self, x: Tensor, d: Tensor) -> Tensor:
        """Return the mean loss of the rows x, whose true distributions are d."""
        if self.loss == "kl":
            return functional.kl_div(self.layers(x).log_softmax(dim=1), d, reduction="batchmean")
        return amse(functional.softplus(self.layers(x)) + 1, d).mean()

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        """Return a batch's loss."""
        return self.mean_loss(*batch)

    def validation_step(self, batch: tuple[Tensor, Tensor]) -> None:
        """Log a batch's loss as val_loss, which chooses the best epoch."""
        self.log("val_loss", self.mean_loss(*batch))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        """Return Adam."""
        return torch.optim.Adam(
            self.parameters(), lr=self.learning_rate, weight_decay=self.weight_decay
        )
