"""The paper's networks, with their SGD step. They have ReLU units and no biases."""

import math
from abc import ABC, abstractmethod
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional

# The CNN's channels at full width. Each stage ends with a 2×2 maximum.
STAGES = ((64,), (128,), (256, 256), (512, 512), (512, 512))
FULL_WIDTH = 2048


class Network(ABC):
    """Weights in PyTorch's layout, input layer first. The last layer is linear."""

    weights: list[Tensor]

    @abstractmethod
    def hidden(self, images: Tensor) -> list[Tensor]:
        """Return the output of each hidden layer."""

    @abstractmethod
    def step(self, images: Tensor, labels: Tensor, lr: float, skip_below: float = 0.0) -> None:
        """Take a plain SGD step on the cross-entropy loss, in place, and read nothing back.

        An image adds no gradient if each class probability is within ``skip_below`` of its label's.
        """

    def logits(self, images: Tensor) -> Tensor:
        """Return the class scores."""
        return self.hidden(images)[-1].flatten(1) @ self.weights[-1].T

    def to(self, device: torch.device) -> None:
        """Move the weights. They are always drawn on the CPU, so every device starts alike."""
        self.weights = [weight.to(device) for weight in self.weights]


def build(
    model: str, width: int, shape: tuple[int, ...], classes: int, generator: torch.Generator
) -> Network:
    """Return ``fcn4``, ``fcn6`` or ``cnn`` for images of shape (channels, height, width)."""
    if model == "cnn":
        return Convolutional(width, shape, classes, generator)
    hidden = [width] * int(model.removeprefix("fcn"))
    return FullyConnected([math.prod(shape), *hidden, classes], generator)


def class_error(logits: Tensor, labels: Tensor, skip_below: float) -> Tensor:
    """Return each image's class probabilities less its label's: the gradient of its loss."""
    error = logits.softmax(dim=1)
    error.scatter_add_(1, labels[:, None], error.new_full((len(labels), 1), -1.0))
    if skip_below:
        error.masked_fill_(error.abs().amax(dim=1, keepdim=True) < skip_below, 0)
    return error


def _linear(inputs: int, outputs: int, generator: torch.Generator) -> Tensor:
    """Draw a weight as ``torch.nn.Linear`` does."""
    return torch.empty(outputs, inputs).uniform_(-(inputs**-0.5), inputs**-0.5, generator=generator)


class FullyConnected(Network):
    """FCN4 and FCN6."""

    def __init__(self, sizes: list[int], generator: torch.Generator) -> None:
        """``sizes`` runs from the inputs to the classes."""
        self.weights = [_linear(inputs, outputs, generator) for inputs, outputs in pairwise(sizes)]

    def hidden(self, images: Tensor) -> list[Tensor]:
        """Return the output of each hidden layer."""
        outputs = [images.flatten(1)]
        for weight in self.weights[:-1]:
            outputs.append((outputs[-1] @ weight.T).relu_())
        return outputs[1:]

    def step(self, images: Tensor, labels: Tensor, lr: float, skip_below: float = 0.0) -> None:
        """Take one step. Each gradient is added to its weight as it is formed, and never stored."""
        activations = [images.flatten(1), *self.hidden(images)]
        error = class_error(activations[-1] @ self.weights[-1].T, labels, skip_below)
        for layer in reversed(range(len(self.weights))):
            weight, inputs, outgoing = self.weights[layer], activations[layer], error
            if layer:
                error = torch.ops.aten.threshold_backward(outgoing @ weight, inputs, 0)
            weight.addmm_(outgoing.T, inputs, alpha=-lr / len(labels))


class Convolutional(Network):
    """The VGG11-like network, with its channels scaled by ``width`` / 2048."""

    def __init__(
        self, width: int, shape: tuple[int, ...], classes: int, generator: torch.Generator
    ) -> None:
        """Images smaller than 32×32, such as MNIST's, skip the first maximum."""
        channels, *sides = shape
        self.weights = []
        self._pools: list[list[int]] = []
        for number, stage in enumerate(STAGES):
            for full in stage:
                outputs = max(2, round(full * width / FULL_WIDTH))
                weight = torch.empty(outputs, channels, 3, 3)
                weight.normal_(0, math.sqrt(2 / (9 * outputs)), generator=generator)
                self.weights.append(weight.to(memory_format=torch.channels_last))
                self._pools.append([1, 1])
                channels = outputs
            if number or min(sides) >= 32:
                self._pools[-1] = [min(2, side) for side in sides]
                sides = [max(1, side // 2) for side in sides]
        self.weights.append(_linear(channels * math.prod(sides), classes, generator))

    def hidden(self, images: Tensor) -> list[Tensor]:
        """Pool before the ReLU. The two commute, and the ReLU then has a quarter of the work."""
        outputs = [images.to(memory_format=torch.channels_last)]
        for weight, pool in zip(self.weights, self._pools, strict=False):
            response = functional.conv2d(outputs[-1], weight, padding=1)
            pooled = response if pool == [1, 1] else functional.max_pool2d(response, pool)
            outputs.append(pooled.relu_())
        return outputs[1:]

    def step(self, images: Tensor, labels: Tensor, lr: float, skip_below: float = 0.0) -> None:
        """Take one step."""
        weights = self.weights
        self.weights = [weight.detach().requires_grad_() for weight in weights]
        try:
            logits = self.logits(images)
            error = class_error(logits.detach(), labels, skip_below)
            gradients = torch.autograd.grad(logits, self.weights, error)
        finally:
            self.weights = weights
        torch._foreach_add_(weights, gradients, alpha=-lr / len(labels))
