"""The layers of a user's model, one at a time and without running code.

In a live module, a layer is the weight that a linear, convolutional, embedding, attention or
recurrent module applies. In a file or a dict, it is a float tensor with a weight's name and shape.
Anything else is skipped and named.

``tensors`` lists what a source holds. ``names`` finds the parts of each weight, and ``applied``
joins them. ``layouts`` or ``live`` finds its axes, and ``layers`` puts these steps together.
"""

from heavystab.readers.models.folders import files_of
from heavystab.readers.models.layers import REMEDY, Model, read_model
from heavystab.readers.models.layouts import Layer
from heavystab.readers.models.tensors import widened

__all__ = ["REMEDY", "Layer", "Model", "files_of", "read_model", "widened"]
