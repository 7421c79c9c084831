"""Runs that show a finding in the installed torch or transformers to be true.

Each takes `flagged`: with it the flagged line runs while autograd records, and without it the same call is made safe.
"""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch


def _module(path: Path) -> Any:
    return importlib.import_module(f"transformers.models.{path.parent.name}.{path.stem}")


def _member(module: Any, suffix: str) -> Any:
    names = [name for name in vars(module) if name.endswith(suffix)]
    return getattr(module, max(names, key=len))


def _normalised_routing(path: Path, flagged: bool) -> None:
    module = _module(path)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2, "num_experts": 16}
    config = module.DogeConfig(**sizes, num_experts_per_tok=2, norm_topk_prob=flagged)
    module.DogeCDMoE(config)(torch.randn(1, 2, 8))[0].sum().backward()


def _target_embedding(path: Path, flagged: bool) -> None:
    module = _module(path)
    config = _member(module, "MaskDecoderConfig")(hidden_size=8, mlp_dim=8, num_attention_heads=2)
    config._attn_implementation = "eager"
    points, image = torch.randn(1, 1, 3, 8), torch.randn(1, 8, 2, 2)
    target = torch.randn(1, 1, 1, 8) if flagged else None
    _member(module, "TwoWayTransformer")(config)(points, image, image, None, target)[0].sum().backward()


def _state_update(path: Path, flagged: bool) -> None:
    state, inputs, projection = torch.zeros(1, 2, 2, 2), torch.randn(1, 2, 2), torch.randn(1, 1, 2)
    decay = torch.randn(2, 2, 2, requires_grad=flagged)
    update = _module(path).mamba2_selective_state_update
    output = update(state, inputs, inputs, decay, projection, projection, inputs[0].clone().requires_grad_())
    output.sum().backward()


def _dequantise(path: Path, flagged: bool) -> None:
    quantization: Any = importlib.import_module("torch.ao.quantization")
    attention: Any = torch.nn.MultiheadAttention(4, 2, bias=False)
    attention.qconfig = quantization.default_qconfig
    observed = importlib.import_module("torch.ao.nn.quantizable").MultiheadAttention.from_float(attention)
    observed(*[torch.randn(3, 1, 4)] * 3)
    quantized = importlib.import_module("torch.ao.nn.quantized").MultiheadAttention.from_observed(observed)
    with torch.set_grad_enabled(flagged):
        quantized.dequantize()


# By the start of the flagged line.
_PROOFS: dict[str, Callable[[Path, bool], None]] = {
    "routing_weights /=": _normalised_routing,
    "queries += target_embedding": _target_embedding,
    "state.copy_(ssm_states": _state_update,
    "fp.in_proj_weight[": _dequantise,
}


@functools.cache
def is_proven(path: str, line: str) -> bool:
    """Whether the code passes without the flagged write, and raises an in-place error with it."""
    proof = next((each for start, each in _PROOFS.items() if line.strip().startswith(start)), None)
    if proof is None:
        return False
    proof(Path(path), False)
    try:
        proof(Path(path), True)
    except RuntimeError as error:
        return "inplace operation" in str(error) or "in-place operation" in str(error)
    return False
