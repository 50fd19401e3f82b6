"""Learn a Gaussian process's kernel by its marginal likelihood, on small batches."""

from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from cdlearn._utils.arrays import Array
from cdlearn.methods import _context
from cdlearn.methods.gp.kernel_ridge import KernelShape

_BATCH_ROWS = 256
_NEIGHBOURS = 8
_POOL_ROWS = 3000  # neighbours are sought among as many rows as a block of the process has
_START = KernelShape(
    smooth_height=0.5,
    smooth_rate=1.0,
    rough_height=0.5,
    rough_rate=0.6,
    linear_weight=0.1,
    noise=0.2,
)
_LEAST_NOISE = 1e-3
_LEAST_SQUARED_DISTANCE = 1e-12
_ROUGH_POWERS = (0.25, 2.0)  # above 2 it would be no kernel
# Beyond it, one step in the power would hand all the weight to a single feature.
_SPREAD_RATIO = 1000


class KernelTraining(LightningModule):
    """Learns the kernel's seven numbers, how far to bend the features, and a weight for each.

    A feature's weight is its stored spread to a shared, learned power (0 keeps it standardised, 1
    restores its stored size), times a factor of its own that a prior holds near 1.

    Where the features have several `sources`, such as columns and two encoders, each source starts
    with the same share of the kernel, whatever its width, and that share is learned too.
    """

    features: Tensor
    bends: Tensor
    targets: Tensor
    log_spread: Tensor
    membership: Tensor | None  # (sources, features)
    prior_strength: Tensor

    def __init__(
        self,
        features: Array,
        bends: Array,
        spread: Array,
        targets: Array,
        rng: np.random.Generator,
        seeks_neighbours: bool,
        sources: Array | None = None,
    ) -> None:
        super().__init__()
        middle = np.median(spread)
        log_spread = np.log(spread.clip(middle / _SPREAD_RATIO, middle * _SPREAD_RATIO))
        log_spread -= log_spread.mean()
        standardised = (targets - targets.mean(axis=0)) / np.maximum(targets.std(axis=0), 1e-6)
        standardised /= max(standardised.std(), 1e-6)
        widths = (
            np.full(len(spread), len(spread)) if sources is None else np.bincount(sources)[sources]
        )
        buffers = {
            "features": features,
            "bends": bends,
            "targets": standardised,
            "log_spread": log_spread,
            # With as many features as rows, a weight for each would only fit noise.
            "prior_strength": 1 + 200 * (widths / len(features)) ** 2,
        }
        for name, values in buffers.items():
            self.register_buffer(
                name, torch.from_numpy(np.ascontiguousarray(values)), persistent=False
            )
        self.log_shape = nn.Parameter(torch.tensor(_START, dtype=torch.float64).log())
        self.bending = nn.Parameter(torch.zeros((), dtype=torch.float64))
        self.power = nn.Parameter(torch.zeros((), dtype=torch.float64))
        self.log_relevance = nn.Parameter(torch.zeros(len(spread), dtype=torch.float64))
        membership = None
        if sources is not None:
            membership = torch.from_numpy(np.unique(sources)[:, None] == sources).double()
            self.log_shares = nn.Parameter(torch.zeros(len(membership), dtype=torch.float64))
        self.register_buffer("membership", membership, persistent=False)
        self.rng = rng
        self.seeks_neighbours = seeks_neighbours
        self.losses: list[float] = []
        self.visited: list[Tensor] = []

    def configure_optimizers(self) -> torch.optim.Optimizer:
        """Return Adam, with a high rate and a short memory, since there are few steps."""
        return torch.optim.Adam(self.parameters(), lr=0.12, betas=(0.8, 0.99), fused=True)

    def feature_weights(self) -> Tensor:
        """Scaled so that two random rows are a squared distance of about 1 apart."""
        weights = (self.power * self.log_spread + self.log_relevance).exp()
        if self.membership is not None:
            lengths = (self.membership @ weights.square()).sqrt()
            weights = weights * ((self.log_shares.exp() / lengths) @ self.membership)
        return weights / (2 * weights.square().sum()).sqrt()

    def shape(self) -> Tensor:
        """Return the kernel's numbers, in the order of `KernelShape`."""
        kernel = KernelShape(*self.log_shape.exp())
        return torch.stack(kernel._replace(noise=kernel.noise + _LEAST_NOISE))

    def training_step(self, step: int) -> Tensor:
        """Return a batch's negative log likelihood a row, plus the prior on the weights."""
        rows = self._batch()
        likelihood = NegativeLogLikelihood.apply(
            self._points(rows), self.shape(), self.targets[rows]
        ) / len(rows)
        prior = self.prior_strength @ self.log_relevance.square()
        loss = likelihood + prior / len(self.features)
        self.losses.append(loss.item())
        _context.report(step, {"loss": self.losses[-1]})
        return loss

    @torch.no_grad()
    def on_train_batch_end(self, *_: Any) -> None:
        """Keep the parameters within their bounds, and remember them for the final average."""
        self.bending.clamp_(0, 1)
        KernelShape(*self.log_shape).rough_power.clamp_(*np.log(_ROUGH_POWERS))
        self.visited.append(parameters_to_vector(self.parameters()))

    @torch.no_grad()
    def on_train_end(self) -> None:
        """The mean of the later steps has less of the batches' noise than the last."""
        if len(self.features) > _BATCH_ROWS:
            vector_to_parameters(
                torch.stack(self.visited[len(self.visited) // 2 :]).mean(dim=0), self.parameters()
            )

    def _points(self, rows: Tensor) -> Tensor:
        features = self.features.index_select(0, rows)
        bends = self.bends.index_select(0, rows)
        return features.addcmul_(bends, self.bending).mul_(self.feature_weights())

    @torch.no_grad()
    def _batch(self) -> Tensor:
        """Random rows with their nearest neighbours.

        Random rows alone are far apart, and show nothing of near ones.
        """
        pool = torch.from_numpy(self.rng.permutation(len(self.features))[:_POOL_ROWS]).to(
            self.device
        )
        if len(pool) <= _BATCH_ROWS or not self.seeks_neighbours:
            return pool[:_BATCH_ROWS]
        points = self._points(pool)
        # The small slope chooses among equally near rows, in the same way on every processor.
        lengths = torch.linalg.vector_norm(points, dim=1).square() + 1e-12 * torch.arange(
            len(pool), device=self.device
        )
        remoteness = torch.addmm(lengths, points[: _BATCH_ROWS // _NEIGHBOURS], points.T, alpha=-2)
        return pool[remoteness.topk(_NEIGHBOURS, largest=False).indices.unique()]


class NegativeLogLikelihood(torch.autograd.Function):
    """The negative log likelihood of the targets, up to a constant, with its gradient written out.

    Differentiating the factorisation and each of the kernel's terms would take twice as long.
    """

    @staticmethod
    def forward(ctx: Any, points: Tensor, shape: Tensor, targets: Tensor) -> Tensor:
        """Return the value, and keep its gradients in the points and in the kernel's numbers."""
        kernel = KernelShape(*shape.tolist())
        n_targets = targets.shape[1]
        products = points @ points.T
        lengths = products.diagonal()
        squared = (
            (lengths[:, None] + lengths).sub_(products, alpha=2).clamp_(min=_LEAST_SQUARED_DISTANCE)
        )
        log_squared = squared.log()
        powered = (log_squared * (kernel.rough_power / 2)).exp_()
        smooth = (squared * -kernel.smooth_rate).exp_()
        rough = (powered * -kernel.rough_rate).exp_()
        covariance = products * kernel.linear_weight
        covariance.add_(smooth, alpha=kernel.smooth_height).add_(rough, alpha=kernel.rough_height)
        covariance.diagonal().add_(kernel.noise)
        factor = torch.linalg.cholesky(covariance)
        # It is symmetric, and this way round it lies as the others do.
        inverse = torch.cholesky_inverse(factor).T
        dual = inverse @ targets
        in_covariance = inverse.addmm_(dual, dual.T, beta=n_targets / 2, alpha=-0.5)

        through_smooth = smooth.mul_(in_covariance)
        in_rough_height = _inner(rough, in_covariance)
        through_rough = rough.mul_(in_covariance).mul_(powered)
        in_shape = KernelShape(
            smooth_height=through_smooth.sum(),
            smooth_rate=-kernel.smooth_height * _inner(through_smooth, squared),
            rough_height=in_rough_height,
            rough_rate=-kernel.rough_height * through_rough.sum(),
            linear_weight=_inner(in_covariance, products),
            noise=in_covariance.trace(),
            rough_power=-kernel.rough_height
            * kernel.rough_rate
            / 2
            * _inner(through_rough, log_squared),
        )
        in_squared = through_rough.div_(squared).mul_(
            -kernel.rough_height * kernel.rough_rate * kernel.rough_power / 2
        )
        in_squared.sub_(through_smooth, alpha=kernel.smooth_height * kernel.smooth_rate)
        in_squared.masked_fill_(squared == _LEAST_SQUARED_DISTANCE, 0)
        in_products = in_covariance.mul_(kernel.linear_weight).sub_(in_squared, alpha=2)
        in_products.diagonal().add_(in_squared.sum(dim=1), alpha=2)
        ctx.save_for_backward(2 * (in_products @ points), torch.stack(in_shape))
        return (targets * dual).sum() / 2 + n_targets * factor.diagonal().log().sum()

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, Tensor, None]:
        """Return the gradients that `forward` has kept."""
        in_points, in_shape = ctx.saved_tensors
        return upstream[0] * in_points, upstream[0] * in_shape, None


def _inner(first: Tensor, second: Tensor) -> Tensor:
    return first.flatten() @ second.flatten()
