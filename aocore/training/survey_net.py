"""The default grader: a small U-Net that finds cones and judges each quadrant in one pass."""

import torch
from torch import nn
from torch.nn import functional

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

    Returns the logits of cone mass for each pixel, and for every fourth pixel the channels that
    `aocore.quality.network` names. The blur and noise that it estimates over about 90 µm
    set the gain of each feature that the cones are found from.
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
        self.surroundings = nn.Sequential(
            nn.AvgPool2d(7, 1, 3, count_include_pad=False), _layer(64, 64, size=1)
        )
        self.camera = nn.Conv2d(64, 4, 1)
        self.surroundings_up = nn.Conv2d(64, 48, 1)
        self.gains = nn.Conv2d(64, 32, 1)
        self.coarse_up = nn.Conv2d(64, 48, 1)
        self.middle_out = _layer(48, 48)
        self.middle_more = nn.Conv2d(48, 48, 3, padding=1)
        self.middle_up = nn.Conv2d(48, 32, 1)
        self.cones = nn.Sequential(_layer(32, 32), _layer(32, 16), nn.Conv2d(16, 4, 3, padding=1))
        self.quadrants = nn.Sequential(
            _layer(48, 48), nn.AvgPool2d(3, 1, 1), _layer(48, 32, size=1)
        )
        self.hidden = nn.Conv2d(32, HIDDEN_FEATURES, 1)
        self.visibility = nn.Conv2d(HIDDEN_FEATURES, 1, 1)
        self.content = nn.Conv2d(32, 4, 1)
        self.doubt_from_features = nn.Conv2d(32, 16, 1)
        self.doubt_from_mass = nn.Conv2d(2, 16, 1)
        self.count_error = nn.Conv2d(16, 2, 1)
        nn.init.constant_(self.cones[-1].bias, -3.0)
        for added in (self.surroundings_up, self.gains, self.middle_more, self.count_error):
            nn.init.zeros_(added.weight)
            nn.init.zeros_(added.bias)

    def forward(self, pixels: torch.Tensor, covered: torch.Tensor) -> tuple[torch.Tensor, ...]:
        inputs = self.normalise(pixels, covered)
        if self.training:
            inputs = inputs.contiguous(memory_format=torch.channels_last)
        fine = self.fine(inputs)
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        coarse = coarse + self.wide(coarse)
        around = self.surroundings(coarse)
        from_above = self.coarse_up(coarse) + self.surroundings_up(around)
        middle = self.middle_out(middle + _repeat(from_above))
        middle = functional.relu(middle + self.middle_more(middle))
        gains = _repeat(2 * torch.sigmoid(self.gains(around)), 4)
        mass_logits = self.cones(fine * gains + _repeat(self.middle_up(middle)))

        features = self.quadrants(middle)
        hidden = functional.softplus(self.hidden(features))
        # A block of 2 x 2 pixels that surely holds a cone, or surely none, adds no doubt.
        mass = torch.sigmoid(mass_logits.detach())
        blocks = mass.sum(1, keepdim=True).clamp(max=1)
        summary = functional.avg_pool2d(torch.cat([4 * blocks, 16 * blocks * (1 - blocks)], 1), 2)
        doubt = functional.relu(self.doubt_from_features(features) + self.doubt_from_mass(summary))
        cells = [
            self.visibility(hidden),
            self.content(features),
            self.count_error(doubt) - 2.5,
            _repeat(self.camera(around)),
            hidden,
        ]
        return functional.pixel_shuffle(mass_logits, 2), torch.cat(cells, 1)


def _layer(
    inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1
) -> nn.Module:
    padding = dilation * (size - stride) // 2
    convolution = nn.Conv2d(inputs, outputs, size, stride, padding, dilation)
    nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
    return nn.Sequential(convolution, nn.ReLU(inplace=True))


def _smooth(cells: torch.Tensor, kernel: torch.Tensor) -> torch.Tensor:
    reach = len(kernel) // 2
    across = functional.conv2d(cells, kernel.view(1, 1, 1, -1), padding=(0, reach))
    return functional.conv2d(across, kernel.view(1, 1, -1, 1), padding=(reach, 0))


def _enlarge(cells: torch.Tensor) -> torch.Tensor:
    return functional.interpolate(cells, scale_factor=4, mode="bilinear")


def _repeat(features: torch.Tensor, times: int = 2) -> torch.Tensor:
    return functional.interpolate(features, scale_factor=times)
