"""Linear layers whose weights oneDNN has laid out once, instead of at every call."""

import math
from functools import cache

import torch
from scipy.linalg import hadamard

_ROTATED_CHANNELS = 128
_ZERO_POINT = 128


class _PackedLinear(torch.nn.Module):
    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self._packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), 16)
        self._bias = linear.bias

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        output: torch.Tensor = torch.ops.mkldnn._linear_pointwise(states, self._packed, self._bias, "none", [], "")
        return output


@cache
def _rotation(size: int, dtype: torch.dtype) -> torch.Tensor:
    return torch.tensor(hadamard(size), dtype=dtype)


def _quantised(rows: torch.Tensor, most: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Whole numbers up to `most`, and each row's scale.

    A few channels of a language model are huge, and would leave no bits for the rest. Rotating both the weights and
    their input spreads those out, and changes the product only by a constant.
    """
    size = math.gcd(rows.shape[-1], _ROTATED_CHANNELS)
    rotated = (rows.reshape(-1, size) @ _rotation(size, rows.dtype)).view(-1, rows.shape[-1])
    scales = rotated.abs().amax(-1, keepdim=True).float().clamp_min(1e-12) / most
    return rotated.float().div_(scales).round_(), scales / math.sqrt(size)


class _Int8Linear(torch.nn.Module):
    """Eight-bit weights and activations, with a scale for each output channel and each token."""

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        # Without VNNI, pairs of products are summed in 16 bits, which full-range weights would overflow.
        weights, scales = _quantised(linear.weight.detach(), 127 if torch.cpu._is_vnni_supported() else 63)
        self._packed = torch.ops.onednn.qlinear_prepack(weights.to(torch.int8), None)
        self._scales, self._zeros = scales.flatten(), torch.zeros(len(scales), dtype=torch.long)
        self._bias = linear.bias

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        whole, scales = _quantised(states, 127)
        given = (whole.add_(_ZERO_POINT).to(torch.uint8), 1.0, _ZERO_POINT, self._packed, self._scales, self._zeros)
        output: torch.Tensor = torch.ops.onednn.qlinear_pointwise(*given, None, 1.0, 0, torch.float32, "none", [], "")
        output = output.mul_(scales).to(states.dtype).view(*states.shape[:-1], -1)
        return output if self._bias is None else output + self._bias


def pack_linear_layers(model: torch.nn.Module, *, int8: bool) -> None:
    """Where torch lacks these kernels, the model is left as it is. The output layer is never quantised."""
    for parent in [module for module in model.modules() if type(module) is not torch.nn.Linear]:
        for name in [name for name, child in parent.named_children() if type(child) is torch.nn.Linear]:
            linear = getattr(parent, name)
            try:
                packed = (_Int8Linear if int8 and parent is not model else _PackedLinear)(linear)
                packed(linear.weight.new_zeros(1, linear.in_features))
            except (AttributeError, RuntimeError):
                return
            setattr(parent, name, packed)
