"""Learn AnchoredCDL's kernel by the marginal likelihood of a Gaussian process, on random batches."""

from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn

from cdlearn._types import Array
from cdlearn.methods import _progress
from cdlearn.methods._kernel_ridge import KernelShape

_BATCH_ROWS = 256
_START = KernelShape(smooth_height=0.5, smooth_rate=1.0, rough_height=0.5, rough_rate=0.6, linear_weight=0.1, noise=0.2)
_LEAST_NOISE = 1e-3
_SPREAD_RATIO = 1000  # beyond it, one step in the power would hand all the weight to a single feature


class KernelTraining(LightningModule):
    """Learns the kernel's six numbers and a weight for each standardised feature.

    A feature's weight is its stored spread to a shared, learned power (0 keeps it standardised, 1
    restores its stored size), times a factor of its own that a prior holds near 1.
    """

    features: Tensor
    targets: Tensor
    log_spread: Tensor

    def __init__(self, features: Array, spread: Array, targets: Array, rng: np.random.Generator) -> None:
        super().__init__()
        middle = np.median(spread)
        log_spread = np.log(spread.clip(middle / _SPREAD_RATIO, middle * _SPREAD_RATIO))
        log_spread -= log_spread.mean()
        standardised = (targets - targets.mean(axis=0)) / np.maximum(targets.std(axis=0), 1e-6)
        standardised /= max(standardised.std(), 1e-6)
        for name, values in {"features": features, "targets": standardised, "log_spread": log_spread}.items():
            self.register_buffer(name, torch.from_numpy(values), persistent=False)
        self.log_shape = nn.Parameter(torch.tensor(_START, dtype=torch.float64).log())
        self.power = nn.Parameter(torch.zeros((), dtype=torch.float64))
        self.log_relevance = nn.Parameter(torch.zeros(len(spread), dtype=torch.float64))
        # With as many features as rows, a weight for each would only fit noise.
        self.prior_strength = 1 + 200 * (features.shape[1] / len(features)) ** 2
        self.rng = rng
        self.losses: list[float] = []

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=0.12, betas=(0.8, 0.99))

    def feature_weights(self) -> Tensor:
        """Scaled so that two random rows are a squared distance of about 1 apart."""
        weights = (self.power * self.log_spread + self.log_relevance).exp()
        return weights / (2 * weights.square().sum()).sqrt()

    def shape(self) -> Tensor:
        values = self.log_shape.exp()
        return torch.cat([values[:-1], values[-1:] + _LEAST_NOISE])

    def training_step(self, step: int) -> Tensor:
        rows = torch.from_numpy(self.rng.permutation(len(self.features))[:_BATCH_ROWS]).to(self.device)
        points = self.features[rows] * self.feature_weights()
        shape = self.shape()
        products = points @ points.T
        squared = (products.diagonal()[:, None] + products.diagonal() - 2 * products).clamp(min=1e-12)
        covariance = covariance_from(products, squared, shape) + KernelShape(*shape).noise.expand(len(rows)).diag()
        likelihood = GaussianNegativeLogLikelihood.apply(covariance, self.targets[rows]) / len(rows)
        loss = likelihood + self.prior_strength * self.log_relevance.square().sum() / len(self.features)
        self.losses.append(loss.item())
        _progress.report(step, {"loss": self.losses[-1]})
        return loss


def covariance_from(products: Tensor, squared: Tensor, shape: Tensor) -> Tensor:
    kernel = KernelShape(*shape)
    smooth = kernel.smooth_height * (-kernel.smooth_rate * squared).exp()
    rough = kernel.rough_height * (-kernel.rough_rate * squared.sqrt()).exp()
    return smooth + rough + kernel.linear_weight * products


class GaussianNegativeLogLikelihood(torch.autograd.Function):
    """Up to a constant. Its closed-form gradient is far cheaper than differentiating the factorisation."""

    @staticmethod
    def forward(ctx: Any, covariance: Tensor, targets: Tensor) -> Tensor:
        factor = torch.linalg.cholesky(covariance)
        inverse = torch.cholesky_inverse(factor)
        dual = inverse @ targets
        ctx.save_for_backward((targets.shape[1] * inverse - dual @ dual.T) / 2)
        return (targets * dual).sum() / 2 + targets.shape[1] * factor.diagonal().log().sum()

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, None]:
        return upstream[0] * ctx.saved_tensors[0], None
