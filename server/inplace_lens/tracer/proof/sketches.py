"""A tensor in a bounded number of values, so that the gradients of a large model can be kept for many steps."""

from __future__ import annotations

import base64
from array import array
from typing import Any

import torch
from torch import Tensor

from inplace_lens.tracer.internals import unwrap

# A prime, so that the rows of a matrix do not line up with the buckets and cancel.
BUCKETS = 251


def sketch(tensor: Tensor | None) -> dict[str, Any] | None:
    """A small tensor is kept whole. Of a larger one, element `i` is added to bucket `i % BUCKETS`."""
    if tensor is None:
        return None
    try:
        return _folded(unwrap(tensor))
    except RuntimeError:  # such as a meta or a nested tensor
        return {"shape": [], "values": None, "coarse": False}


def _folded(tensor: Tensor) -> dict[str, Any]:
    values = tensor.detach()
    if hasattr(values, "to_local"):
        values = values.to_local()
    values = values if values.layout is torch.strided else values.to_dense()
    values = (torch.view_as_real(values.resolve_conj()) if values.is_complex() else values).flatten()
    is_coarse = values.element_size() < 4
    values = values.float() if is_coarse else values
    if len(values) > BUCKETS:
        rows = torch.cat([values, values.new_zeros(-len(values) % BUCKETS)]).view(-1, BUCKETS)
        values = rows.sum(0) / len(rows) ** 0.5
    packed = base64.b64encode(array("d", values.tolist()).tobytes()).decode()
    return {"shape": list(tensor.shape), "values": packed, "coarse": is_coarse}
