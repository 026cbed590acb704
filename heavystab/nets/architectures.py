"""The paper's three networks, as one table of shapes. It needs no torch."""

import math
from dataclasses import dataclass
from itertools import pairwise

FULL_WIDTH = 2048
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Architecture:
    """Fully connected ``hidden`` layers, or ``stages`` of 3×3 convolutions, then a linear layer.

    A stage lists its channels at full width, and ends with a 2×2 maximum.
    """

    hidden: int = 0
    stages: tuple[Shape, ...] = ()

    @property
    def layers(self) -> int:
        """The number of weights."""
        return self.hidden + sum(map(len, self.stages)) + 1

    def shapes(self, width: int, image: Shape, classes: int) -> tuple[list[Shape], list[list[int]]]:
        """Return each weight's shape, and the window of the maximum after each convolution.

        Images smaller than 32×32, such as MNIST's, skip the first maximum.
        """
        channels, *sides = image
        shapes: list[Shape] = []
        windows = []
        for number, stage in enumerate(self.stages):
            for full in stage:
                shapes.append((max(2, round(full * width / FULL_WIDTH)), channels, 3, 3))
                windows.append([1, 1])
                channels = shapes[-1][0]
            if number or min(sides) >= 32:
                windows[-1] = [min(2, side) for side in sides]
                sides = [max(1, side // 2) for side in sides]
        sizes = [channels * math.prod(sides), *[width] * self.hidden, classes]
        return shapes + [(outputs, inputs) for inputs, outputs in pairwise(sizes)], windows


MODELS = {
    "fcn4": Architecture(hidden=4),
    "fcn6": Architecture(hidden=6),
    "cnn": Architecture(stages=((64,), (128,), (256, 256), (512, 512), (512, 512))),
}
