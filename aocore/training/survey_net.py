"""The default grader: a small U-Net that finds cones and judges each quadrant in one pass."""

import torch
from torch import nn
from torch.nn import functional

from aocore.quality.categories import Cause

HIDDEN_FEATURES = 10


class LocalNormaliser(nn.Module):
    """Takes out gain, offset and uneven light, from covered pixels only."""

    def __init__(self) -> None:
        super().__init__()
        for name, sigma_cells in (("near", 0.8), ("middle", 3.0), ("far", 4.5)):
            steps = torch.arange(-round(2.2 * sigma_cells), round(2.2 * sigma_cells) + 1)
            self.register_buffer(name, torch.exp(-((steps / sigma_cells) ** 2) / 2))

    def forward(self, pixels: torch.Tensor, covered: torch.Tensor) -> torch.Tensor:
        weight = functional.avg_pool2d(covered, 4)

        def local_mean(cells: torch.Tensor, kernel: torch.Tensor) -> torch.Tensor:
            return _smooth(cells, kernel) / (_smooth(weight, kernel) + 1e-6)

        cells = functional.avg_pool2d(pixels * covered, 4)
        channels = []
        for mean_kernel, spread_kernel in ((self.near, self.middle), (self.far, self.far)):
            detail = (pixels - _enlarge(local_mean(cells, mean_kernel))) * covered
            variance = local_mean(functional.avg_pool2d(detail * detail, 4), spread_kernel)
            channels.append(detail * _enlarge(torch.rsqrt(variance + 1e-7)))
        return torch.cat([*channels, covered], dim=1)


class SurveyNet(nn.Module):
    """Takes sensor pixels and their coverage, with sides that are multiples of 8.

    Returns the logits of cone mass per pixel; for the quadrant centred on every fourth pixel, the
    logits of its recovery and of the causes, and the hidden features behind them; and around every
    eighth pixel, the logit of the share of single cones that are lost.
    """

    def __init__(self) -> None:
        super().__init__()
        self.normalise = LocalNormaliser()
        self.fine = nn.Sequential(_layer(3, 32, size=6, stride=2), _layer(32, 32), _layer(32, 32))
        self.middle = nn.Sequential(
            _layer(32, 48, size=2, stride=2), _layer(48, 48), _layer(48, 48)
        )
        self.coarse = nn.Sequential(
            _layer(48, 64, size=2, stride=2), _layer(64, 64), _layer(64, 64)
        )
        self.wide = nn.Sequential(_layer(64, 64, dilation=2), _layer(64, 64))
        self.coarse_up = nn.Conv2d(64, 48, 1)
        self.middle_out = _layer(48, 48)
        self.middle_up = nn.Conv2d(48, 32, 1)
        self.cones = nn.Sequential(_layer(32, 32), _layer(32, 16), nn.Conv2d(16, 4, 3, padding=1))
        self.quadrants = nn.Sequential(
            _layer(48, 48), nn.AvgPool2d(3, 1, 1), _layer(48, 32, size=1)
        )
        self.hidden = nn.Conv2d(32, HIDDEN_FEATURES, 1)
        self.judge = nn.Conv2d(HIDDEN_FEATURES, 1 + len(Cause), 1)
        self.sparseness = nn.Conv2d(64, 1, 1)
        nn.init.constant_(self.cones[-1].bias, -3.0)

    def forward(self, pixels: torch.Tensor, covered: torch.Tensor) -> tuple[torch.Tensor, ...]:
        inputs = self.normalise(pixels, covered)
        if self.training:
            inputs = inputs.contiguous(memory_format=torch.channels_last)
        fine = self.fine(inputs)
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        coarse = coarse + self.wide(coarse)
        middle = self.middle_out(middle + _repeat(self.coarse_up(coarse)))
        cone_logits = self.cones(fine + _repeat(self.middle_up(middle)))
        hidden = functional.softplus(self.hidden(self.quadrants(middle)))
        evidence = torch.cat([self.judge(hidden), hidden], 1)
        return functional.pixel_shuffle(cone_logits, 2), evidence, self.sparseness(coarse)


def _layer(
    inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1
) -> nn.Module:
    padding = dilation * (size - stride) // 2
    convolution = nn.Conv2d(inputs, outputs, size, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _smooth(cells: torch.Tensor, kernel: torch.Tensor) -> torch.Tensor:
    reach = len(kernel) // 2
    across = functional.conv2d(cells, kernel.view(1, 1, 1, -1), padding=(0, reach))
    return functional.conv2d(across, kernel.view(1, 1, -1, 1), padding=(reach, 0))


def _enlarge(cells: torch.Tensor) -> torch.Tensor:
    return functional.interpolate(cells, scale_factor=4, mode="bilinear")


def _repeat(features: torch.Tensor) -> torch.Tensor:
    return functional.interpolate(features, scale_factor=2)
