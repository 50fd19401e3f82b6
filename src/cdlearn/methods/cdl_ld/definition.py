"""CDL-LD, as the slides of Tang and Jia (2025) define it.

A network gives each of c labels some evidence e ≥ 0. The label distribution is taken to be drawn
from Dirichlet(α), with α = e + 1 and S = Σα. The labels get b = e / S, and the background gets what
no evidence accounts for: μ = c / S.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "softplus": lambda z: nn.functional.softplus(z, threshold=40),  # exact in 64 bits
    "relu": torch.relu,
    "exp": lambda z: z.clamp(max=30).exp(),
}


def amse(alpha: Tensor, d: Tensor) -> Tensor:
    """Return CDL-LD's loss: the expected squared error of a draw from Dirichlet(α).

    Parameters
    ----------
    alpha : Tensor of shape (rows, labels)
        The Dirichlet's parameters.
    d : Tensor of shape (rows, labels)
        The true label distributions.

    Returns
    -------
    Tensor of shape (rows,)
        Each row's loss.

    Examples
    --------
    >>> import cdlearn, torch
    >>> cdlearn.amse(torch.tensor([[1.0, 1.0, 1.0]]), torch.tensor([[1.0, 0.0, 0.0]]))
    tensor([0.8333])
    """
    strength = alpha.sum(dim=-1, keepdim=True)
    mean = alpha / strength
    error = (d - mean) ** 2
    variance = mean * (1 - mean) / (strength + 1)
    return (error + variance).sum(dim=-1)


class EvidenceNetwork(LightningModule):
    """CDL-LD as a LightningModule, for you to subclass.

    Override `loss` to change the loss, `evidence` or the attribute `network` to change the network,
    and `forward` to change the read-out. Name the subclass in a YAML file, or give it to `Network`.
    With the same seed, it starts from `CDLLD`'s weights and gets the same batches.

    Parameters
    ----------
    n_features : int
        The width of the input.
    n_labels : int
        The number of labels.
    hidden_layers, activation, targets, init, learning_rate, weight_decay, batch_size, epochs
        As for `CDLLD`.
    random_state : int or None, default=None
        Seeds the initial weights and the batches. None takes a seed from PyTorch's generator.
    dtype : torch.dtype or None, default=None
        The type of the weights. None is PyTorch's default.

    Examples
    --------
    >>> import cdlearn
    >>> class Doubting(cdlearn.EvidenceNetwork):
    ...     def loss(self, alpha, d):
    ...         return super().loss(alpha, d) + 0.01 * alpha.sum(dim=1).log()
    >>> data = cdlearn.datasets.load("synthetic_faces")
    >>> network = cdlearn.Network(Doubting, {"epochs": 2}).fit(data.X, data.D)
    >>> network.predict_concentration(data.X[:2]).shape
    (2, 6)
    """

    def __init__(
        self,
        n_features: int,
        n_labels: int,
        *,
        hidden_layers: Sequence[int] = (),
        activation: str = "softplus",
        targets: str = "renormalised",
        init: str = "scaled",
        learning_rate: float = 0.01,
        weight_decay: float = 1e-5,
        batch_size: int = 50,
        epochs: int = 20,
        random_state: int | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.activation = activation
        self.softens_targets = {"renormalised": False, "softmax": True}[targets]
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.batch_size = batch_size
        self.epochs = epochs
        if random_state is None:
            random_state = int(torch.randint(2**62, ()))
        self.rng = np.random.default_rng(random_state)
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise([n_features, *hidden_layers, n_labels]):
            spread = {"scaled": inputs**-0.5, "normal": 1.0, "zeros": 0.0}[init]
            weight = torch.from_numpy(spread * self.rng.standard_normal((outputs, inputs)))
            linear = nn.Linear(inputs, outputs, dtype=dtype)
            linear.load_state_dict({"weight": weight, "bias": torch.zeros(outputs)})
            layers += [linear, nn.ReLU()]
        self.network: nn.Module = nn.Sequential(*layers[:-1])

    def evidence(self, x: Tensor) -> Tensor:
        """Return each label's evidence e ≥ 0, for rows of features."""
        return _ACTIVATIONS[self.activation](self.network(x))

    def loss(self, alpha: Tensor, d: Tensor) -> Tensor:
        """Return each row's loss.

        A subclass that takes a third argument, `background`, gets the anchors' backgrounds there,
        with NaN for the other rows.
        """
        return amse(alpha, d)

    def forward(self, x: Tensor) -> Tensor:
        """Return the concentration distributions [b, μ] = [e, c] / S."""
        evidence = self.evidence(x)
        masses = nn.functional.pad(evidence, (0, 1), value=evidence.shape[1])
        return masses / masses.sum(dim=1, keepdim=True)

    @staticmethod
    def label_distribution(concentration: Tensor) -> Tensor:
        """Turn [b, μ] into the label distributions b + μ / c, the Dirichlet's means α / S."""
        labels, background = concentration[:, :-1], concentration[:, -1:]
        return labels + background / labels.shape[1]

    def aims(self, d: Tensor) -> Tensor:
        """Return what the loss aims at. The authors' program takes the softmax of the degrees."""
        return d.softmax(dim=1) if self.softens_targets else d

    def training_step(self, batch: Sequence[Tensor], batch_idx: int = 0) -> Tensor:
        """Return the mean loss of a batch (x, d) or (x, d, background)."""
        x, d, *background = batch
        alpha = self.evidence(x) + 1
        return self.loss(alpha, self.aims(d), *background).mean()

    def configure_optimizers(self) -> Any:
        """Return Adam."""
        return torch.optim.Adam(
            self.parameters(), self.learning_rate, weight_decay=self.weight_decay, fused=True
        )

    def shuffled_batches(self, n_rows: int) -> np.ndarray:
        """Return an epoch's row numbers, a batch to a line. A last short batch is dropped."""
        size = min(self.batch_size, n_rows)
        return self.rng.permutation(n_rows)[: n_rows - n_rows % size].reshape(-1, size)
