"""Linear layers whose weights are laid out for the processor once, instead of at every call."""

import math
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import torch

_ROTATED_CHANNELS = 128
_ZERO_POINT = 128
_ROWS_AT_ONCE = 128  # of a weight matrix, so that its working copies stay in the processor's cache
_Product = Callable[[torch.Tensor], torch.Tensor]
_Kernel = Callable[[torch.Tensor, torch.Tensor], _Product]


class _PackedLinear(torch.nn.Module):
    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self._packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), 16)
        self._bias = linear.bias

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        output: torch.Tensor = torch.ops.mkldnn._linear_pointwise(states, self._packed, self._bias, "none", [], "")
        return output


@cache
def _hadamard(size: int, dtype: torch.dtype) -> torch.Tensor:
    if size == 1:
        return torch.ones(1, 1, dtype=dtype)
    return torch.kron(torch.tensor([[1, 1], [1, -1]], dtype=dtype), _hadamard(size // 2, dtype))


def _scaled(rows: torch.Tensor, most: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Numbers of up to `most` in size, ready for rounding, and each row's scale.

    A few channels of a language model are huge, and would leave no bits for the rest. Rotating both the weights and
    their input spreads those out, and changes the product only by a constant.
    """
    size = math.gcd(rows.shape[-1], _ROTATED_CHANNELS)
    rotated = (rows.reshape(-1, size) @ _hadamard(size, rows.dtype)).view(-1, rows.shape[-1]).float()
    largest = torch.maximum(rotated.amax(-1, keepdim=True), -rotated.amin(-1, keepdim=True))
    scales = largest.clamp_min(1e-12) / most
    return rotated.div_(scales), scales / math.sqrt(size)


def _onednn(weights: torch.Tensor, scales: torch.Tensor) -> _Product:
    packed = (torch.ops.onednn.qlinear_prepack(weights, None), scales, torch.zeros(len(scales), dtype=torch.long))

    def product(rows: torch.Tensor) -> torch.Tensor:
        given = (rows.round_().add_(_ZERO_POINT).to(torch.uint8), 1.0, _ZERO_POINT, *packed)
        output: torch.Tensor = torch.ops.onednn.qlinear_pointwise(*given, None, 1.0, 0, torch.float32, "none", [], "")
        return output

    return product


def _fbgemm(weights: torch.Tensor, scales: torch.Tensor) -> _Product:
    zeros = torch.zeros(len(scales), dtype=torch.long)
    packed = torch.ops.quantized.linear_prepack(torch._make_per_channel_quantized_tensor(weights, scales, zeros, 0))
    multiply = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32
    return lambda rows: multiply(rows, 1.0, _ZERO_POINT, packed)


def _int8_kernels() -> list[_Kernel]:
    """Fastest first. Without VNNI, oneDNN writes tokens no faster than float32; but torch means to remove fbgemm."""
    return [_onednn] if torch.cpu._is_vnni_supported() else [_fbgemm, _onednn]


class _Int8Linear(torch.nn.Module):
    """Eight-bit weights and activations, with a scale for each output channel and each token."""

    def __init__(self, linear: torch.nn.Linear, kernel: _Kernel) -> None:
        super().__init__()
        # Without VNNI, pairs of products are summed in 16 bits, which full-range weights would overflow.
        most = 127 if torch.cpu._is_vnni_supported() else 63
        weights, scales = torch.empty(linear.weight.shape, dtype=torch.int8), torch.empty(linear.out_features, 1)
        for start in range(0, linear.out_features, _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            scaled, scales[rows] = _scaled(linear.weight.detach()[rows].float(), most)
            weights[rows] = scaled.round_()
        self._product = kernel(weights, scales.flatten())
        self._bias = linear.bias

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        scaled, scales = _scaled(states, 127)
        output = self._product(scaled).mul_(scales).to(states.dtype).view(*states.shape[:-1], -1)
        return output if self._bias is None else output + self._bias


def quantise_linear_layers(model: torch.nn.Module) -> None:
    """All but the output layer. Where torch has no int8 kernel, the model is left as it is."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*quantized tensor creation functions")
        for kernel in _int8_kernels():
            if _works(convert := partial(_Int8Linear, kernel=kernel), torch.float32):
                _replace([module for module in model.modules() if module is not model], convert)
                return


def pack_linear_layers(model: torch.nn.Module) -> None:
    if _works(_PackedLinear, next(model.parameters()).dtype):
        _replace(list(model.modules()), _PackedLinear)


def _works(convert: Callable[[torch.nn.Linear], torch.nn.Module], dtype: torch.dtype) -> bool:
    try:
        convert(torch.nn.Linear(64, 64, dtype=dtype))(torch.zeros(1, 64, dtype=dtype))
    except (AttributeError, RuntimeError):
        return False
    return True


def _replace(parents: list[torch.nn.Module], convert: Callable[[torch.nn.Linear], torch.nn.Module]) -> None:
    """Each layer's old weights are freed as it is done."""
    parents[:] = [parent for parent in parents if type(parent) is not torch.nn.Linear]

    def replace_in(parent: torch.nn.Module) -> None:
        for name in [name for name, child in parent.named_children() if type(child) is torch.nn.Linear]:
            setattr(parent, name, convert(getattr(parent, name)))

    with ThreadPoolExecutor(min(torch.get_num_threads(), 4)) as threads:  # a kernel packs on one core
        list(threads.map(replace_in, parents))
