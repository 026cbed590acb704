"""The paper's networks, with their SGD step. They have ReLU units and no biases."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from heavystab.nets.architectures import MODELS, Shape

aten = torch.ops.aten
# What conv2d does with a padding of 1.
_CONVOLUTION = {
    "bias_sizes": None,
    "stride": [1, 1],
    "padding": [1, 1],
    "dilation": [1, 1],
    "transposed": False,
    "output_padding": [0, 0],
    "groups": 1,
}


class Network(ABC):
    """Weights in PyTorch's layout, input layer first. The last layer is linear."""

    weights: list[Tensor]

    @abstractmethod
    def hidden(self, images: Tensor) -> list[Tensor]:
        """Return the output of each hidden layer."""

    @abstractmethod
    def step(self, images: Tensor, labels: Tensor, lr: float, skip_below: float = 0.0) -> None:
        """Take a plain SGD step on the cross-entropy loss, in place.

        It reads nothing back from the device, so that CUDA can record it as a graph.
        An image adds no gradient if each class probability is within ``skip_below`` of its label's.
        """

    def logits(self, images: Tensor) -> Tensor:
        """Return the class scores."""
        return self.hidden(images)[-1].flatten(1) @ self.weights[-1].T

    def average_into(self, means: list[Tensor], share: float) -> None:
        """Move each running mean towards its weight, by this share of the way."""
        torch._foreach_lerp_(means, self.weights, share)

    def to(self, device: torch.device) -> None:
        """Move the weights. They are always drawn on the CPU, so every device starts alike."""
        self.weights = [weight.to(device) for weight in self.weights]


def build(
    model: str, width: int, shape: tuple[int, ...], classes: int, generator: torch.Generator
) -> Network:
    """Return ``fcn4``, ``fcn6`` or ``cnn`` for images of shape (channels, height, width)."""
    shapes, windows = MODELS[model].shapes(width, shape, classes)
    weights = [_initial_weight(each, generator) for each in shapes]
    if windows:
        return Convolutional(weights, windows)
    return FullyConnected(weights)


def class_error(logits: Tensor, labels: Tensor, skip_below: float) -> Tensor:
    """Return the gradient of each image's loss: its class probabilities minus its one-hot label."""
    error = logits.softmax(dim=1)
    error.scatter_add_(1, labels[:, None], error.new_full((len(labels), 1), -1.0))
    if skip_below:
        error.masked_fill_(error.abs().amax(dim=1, keepdim=True) < skip_below, 0)
    return error


def _initial_weight(shape: Shape, generator: torch.Generator) -> Tensor:
    """Draw a matrix as ``torch.nn.Linear`` does, and a convolution as VGG does."""
    outputs, inputs, *kernel = shape
    weight = torch.empty(shape)
    if not kernel:
        # Given other limits, uniform_ scales its draws in a way that depends on the processor.
        weight.uniform_(0, 1, generator=generator)
        return weight.sub_(0.5).mul_(2 / math.sqrt(inputs))
    weight.normal_(0, math.sqrt(2 / (9 * outputs)), generator=generator)
    return weight.to(memory_format=torch.channels_last)


class FullyConnected(Network):
    """FCN4 and FCN6."""

    def __init__(self, weights: list[Tensor]) -> None:
        self.weights = weights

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
            weight = self.weights[layer]
            inputs = activations[layer]
            output_error = error
            if layer > 0:  # pass the error back through the ReLU, before the weight changes
                error = aten.threshold_backward(output_error @ weight, inputs, 0)
            weight.addmm_(output_error.T, inputs, alpha=-lr / len(labels))


class Convolutional(Network):
    """The VGG11-like network, with its channels scaled by ``width`` / 2048."""

    def __init__(self, weights: list[Tensor], windows: list[list[int]]) -> None:
        self.weights = weights
        self._windows = windows

    def hidden(self, images: Tensor) -> list[Tensor]:
        """Return the output of each hidden layer."""
        return [layer["output"] for layer in self._forward(images)]

    def _forward(self, images: Tensor) -> Iterator[dict[str, Tensor]]:
        """Yield what each layer computed. Pooling comes first, so that the ReLU has less to do."""
        signal = images.to(memory_format=torch.channels_last)
        for weight, window in zip(self.weights[:-1], self._windows, strict=True):
            layer = {"input": signal}
            signal = functional.conv2d(signal, weight, padding=1)
            if window != [1, 1]:
                layer["unpooled"] = signal
                signal, layer["winners"] = functional.max_pool2d_with_indices(signal, window)
            layer["output"] = signal.relu_()
            yield layer

    def step(self, images: Tensor, labels: Tensor, lr: float, skip_below: float = 0.0) -> None:
        """Take one step. On a CPU, images that are skipped are left out of the backward pass."""
        layers = list(self._forward(images))
        error = class_error(
            layers[-1]["output"].flatten(1) @ self.weights[-1].T, labels, skip_below
        )
        if skip_below and images.is_cpu:  # a card's graph needs the same shapes at every step
            kept = error.any(dim=1)
            if not kept.any():
                return
            if not kept.all():
                error = error[kept]
                layers = [{name: part[kept] for name, part in each.items()} for each in layers]
        torch._foreach_add_(self.weights, self._gradients(layers, error), alpha=-lr / len(labels))

    def _gradients(self, layers: list[dict[str, Tensor]], error: Tensor) -> list[Tensor]:
        """Pass the error of the class scores back, with the operations that autograd would use."""
        features = layers[-1]["output"]
        gradients = [error.T @ features.flatten(1)]
        error = (error @ self.weights[-1]).reshape(features.shape)
        for number, layer in reversed(list(enumerate(layers))):
            error = aten.threshold_backward(error, layer["output"], 0)
            if "winners" in layer:
                window = self._windows[number]
                error = aten.max_pool2d_with_indices_backward(
                    error, layer["unpooled"], window, window, 0, 1, False, layer["winners"]
                )
            error, gradient, _ = aten.convolution_backward(
                error,
                layer["input"],
                self.weights[number],
                output_mask=[number > 0, True, False],  # the input, the weight and the bias
                **_CONVOLUTION,
            )
            gradients.insert(0, gradient)
        return gradients
