"""A pretrained encoder with a linear head, as an ordinary LightningModule."""

from collections.abc import Sequence
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.nn import functional

from cdlearn._utils.arrays import Array
from cdlearn.features.embeddings.pretrained import Pretrained

Inputs = tuple[Sequence[str], Tensor]

_HEAD_RATE = 1e-3
_NUMBER_WEIGHT = 8  # a numeric column moves the head as fast as this many of the encoder's outputs
_WARM_UP = 0.1  # of the steps


class TunedEncoder(LightningModule):
    """An encoder with a linear head. x is a pair: the texts or paths, and the numeric features."""

    centre: Tensor
    divisor: Tensor
    usual: Tensor
    spread: Tensor

    def __init__(
        self, encoder: Pretrained, n_features: int, n_outputs: int, learning_rate: float
    ) -> None:
        super().__init__()
        self.encoder = encoder.train()
        self.learning_rate = learning_rate
        self.head = nn.Linear(n_features, n_outputs)
        for name, size in {
            "centre": n_features,
            "divisor": n_features,
            "usual": n_outputs,
            "spread": n_outputs,
        }.items():
            self.register_buffer(name, torch.ones(size))
        # A few thousand texts leave most words' vectors unseen, and updating them all takes much of
        # a step's time.
        for table in encoder.modules():
            if isinstance(table, nn.Embedding):
                table.requires_grad_(False)

    @torch.no_grad()
    def start_from(self, numbers: Array, vectors: Array, targets: Array) -> None:
        """Start at the mean prediction, in units that let one learning rate suit any data."""
        numeric, encoded, outputs = (
            torch.from_numpy(values) for values in (numbers, vectors, targets)
        )
        own = (numeric - numeric.mean(dim=0)).square().mean(dim=0).sqrt() / _NUMBER_WEIGHT
        common = encoded.var(dim=0, correction=0).mean().sqrt().expand(encoded.shape[1])
        divisor = torch.cat([own, common])
        mean = outputs.mean(dim=0).clamp(min=1e-6)
        self.centre.copy_(torch.cat([numeric, encoded], dim=1).mean(dim=0))
        self.divisor.copy_(divisor.where(divisor > 1e-12, 1))
        self.usual.copy_(mean.log())
        self.spread.copy_((outputs.std(dim=0, correction=0) / mean).clamp(max=1))
        for parameter in self.head.parameters():
            parameter.zero_()

    def logits(self, x: Inputs) -> Tensor:
        """Return the logits of [b, mu]."""
        items, numbers = x
        vectors = functional.normalize(self.encoder(items))
        return self.usual + self.spread * self.head(
            (torch.cat([numbers, vectors], dim=1) - self.centre) / self.divisor
        )

    def forward(self, x: Inputs) -> Tensor:
        """Return [b, mu]."""
        return self.logits(x).double().softmax(dim=1)

    def mean_loss(self, x: Inputs, targets: Tensor) -> Tensor:
        """Return the mean KL divergence from the targets."""
        return functional.kl_div(self.logits(x).log_softmax(dim=1), targets, reduction="batchmean")

    def training_step(self, batch: tuple[Inputs, Tensor]) -> Tensor:
        """Return and log a batch's loss."""
        loss = self.mean_loss(*batch)
        self.log("loss", loss)  # an epoch can take minutes
        return loss

    def validation_step(self, batch: tuple[Inputs, Tensor]) -> None:
        """Log a batch's loss as val_loss."""
        self.log("val_loss", self.mean_loss(*batch))

    def configure_optimizers(self) -> Any:
        """Return AdamW, with a rate that rises and then falls to 0."""
        tuned = [parameter for parameter in self.encoder.parameters() if parameter.requires_grad]
        groups: list[dict[str, Any]] = [
            {"params": tuned},
            {"params": self.head.parameters(), "lr": _HEAD_RATE},
        ]
        optimizer = torch.optim.AdamW(groups, self.learning_rate, fused=True)
        steps = self.trainer.estimated_stepping_batches
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer,
            lambda step: min(
                1, (step + 1) / (_WARM_UP * steps), (1 - step / steps) / (1 - _WARM_UP)
            ),
        )
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]
