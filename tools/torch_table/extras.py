"""Samples for what the databases leave out: operators, writers with no functional twin, and distributions."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch

from tools.torch_table.databases import module_variants
from tools.torch_table.sample import Sample, exists

OPERATORS = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul")
BIT_OPERATORS = ("and", "or", "xor", "lshift", "rshift")
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
FILLERS = ("zero_", "normal_", "uniform_", "bernoulli_", "exponential_", "random_", "cauchy_", "log_normal_")
DISTRIBUTIONS: dict[str, list[tuple[str, ...]]] = {
    "Bernoulli": [("probs",), ("logits",)],
    "Beta": [("concentration1", "concentration0")],
    "Categorical": [("probs",), ("logits",)],
    "Cauchy": [("loc", "scale")],
    "Dirichlet": [("concentration",)],
    "Exponential": [("rate",)],
    "Gamma": [("concentration", "rate")],
    "Laplace": [("loc", "scale")],
    "LogNormal": [("loc", "scale")],
    "MultivariateNormal": [("loc", "covariance_matrix"), ("loc", "scale_tril")],
    "Normal": [("loc", "scale")],
    "OneHotCategorical": [("probs",), ("logits",)],
    "Poisson": [("rate",)],
}


def _values(*shape: int) -> torch.Tensor:
    return torch.rand(shape or (4, 4)) * 0.8 + 0.1


def _labels(*shape: int) -> torch.Tensor:
    return torch.randint(4, shape or (4,))


def _mask() -> torch.Tensor:
    return torch.eye(4, dtype=torch.bool)


def extra_samples() -> Iterator[Sample]:
    torch.manual_seed(0)
    for sample in (*_operators(), *_functions(), *_modules()):
        if exists(sample.name):
            yield sample
    yield from _distributions()


def _operators() -> Iterator[Sample]:
    for word in (*OPERATORS, *COMPARISONS, *BIT_OPERATORS):
        make = _labels if word in BIT_OPERATORS else _values
        for prefix in ("", "r", "i"):
            for other in (make(), 2):
                yield Sample(f"Tensor.__{prefix}{word}__", (make(), other))
    for left, right in (((2, 4, 4), (4, 4)), ((2, 4, 4), (2, 4, 4)), ((2, 2, 4, 4), (2, 2, 4, 4)), ((4, 4), (4,))):
        yield Sample("Tensor.__matmul__", (_values(*left), _values(*right)))
    for word in ("neg", "pos", "abs"):
        yield Sample(f"Tensor.__{word}__", (_values(),))
    yield Sample("Tensor.__invert__", (_mask(),))
    for index in (_labels(), _mask()):
        yield Sample("Tensor.__getitem__", (_values(), (index,)))
        for value in (0.5, _values(4)):
            yield Sample("Tensor.__setitem__", (_values(), (index,), value))


def _functions() -> Iterator[Sample]:
    calls: list[tuple[Any, ...]] = [(f"Tensor.{name}", _values()) for name in FILLERS]
    calls += [
        ("Tensor.copy_", _values(), _values()),
        ("Tensor.fill_", _values(), 1.0),
        ("Tensor.fill_", _values(), torch.tensor(1.0)),
        ("Tensor.fill_diagonal_", _values(), 1.0),
        ("Tensor.inverse", _values()),
        ("Tensor.bernoulli_", _values(), 0.5),
        ("einsum", "ij,jk->ik", _values(), _values()),
        ("einsum", "bij,bjk->bik", _values(2, 4, 4), _values(2, 4, 4)),
        ("einsum", "bd,bnd->bn", _values(2, 4), _values(2, 3, 4)),
        ("einsum", "bi,ij,bj->b", _values(), _values(), _values()),
        ("einsum", "ij,jk->ki", _values(), _values()),
        ("einsum", "ij->j", _values()),
        ("where", _mask(), _values(), 0.0),
        ("where", _mask(), 0.0, _values()),
        ("nn.functional.scaled_dot_product_attention", *(_values(2, 2, 4, 4) for _ in range(3))),
        ("Tensor.slogdet", _values()),
        ("slogdet", _values()),
        ("nn.functional.upsample", _values(1, 1, 4, 4), (8, 8)),
        ("nn.functional.lp_pool2d", _values(1, 1, 4, 4), 2, 2),
        ("nn.functional.gumbel_softmax", _values()),
        ("nn.functional.affine_grid", _values(1, 2, 3), (1, 1, 4, 4)),
        ("nn.functional.fold", _values(1, 4, 9), (4, 4), 2),
        ("nn.functional.dropout1d", _values(2, 4, 4)),
        ("nn.functional.embedding", _labels(), _values()),
        ("nn.functional.embedding", _labels(), _values(), None, 0.5),
        ("nn.utils.rnn.pad_sequence", [_values(), _values(2, 4)]),
    ]
    for owner in ("", "Tensor."):
        calls += [(f"{owner}{name}", _values(), 0.3, 0.6) for name in ("clamp", "clamp_", "clip", "clip_")]
        calls += [(f"{owner}{name}", _values(), None, 0.6) for name in ("clamp", "clamp_", "clip", "clip_")]
        calls += [(f"{owner}{name}", _values(), 0.3) for name in ("clamp", "clamp_", "clip", "clip_")]
    for name in ("softmax", "log_softmax"):
        calls.append((f"nn.functional.{name}", _values(), 1))
    for name, *args in calls:
        yield Sample(name, tuple(args))
    for training in (True, False):
        for in_place in (True, False):
            for chance in (0.0, 0.5):
                yield Sample("nn.functional.dropout", (_values(), chance, training, in_place))


def _modules() -> Iterator[Sample]:
    image = _values(2, 4, 4, 4)
    modules: list[tuple[str, tuple[Any, ...], dict[str, Any]]] = [
        ("Identity", (_values(),), {}),
        ("Flatten", (image,), {}),
        ("Unflatten", (_values(),), {"dim": 1, "unflattened_size": (2, 2)}),
        ("PixelShuffle", (image,), {"upscale_factor": 2}),
        ("PixelUnshuffle", (image,), {"downscale_factor": 2}),
        ("Unfold", (image,), {"kernel_size": 2}),
        ("UpsamplingBilinear2d", (image,), {"scale_factor": 2}),
        ("UpsamplingNearest2d", (image,), {"scale_factor": 2}),
        ("Fold", (_values(1, 4, 9),), {"output_size": (4, 4), "kernel_size": 2}),
        ("MaxUnpool2d", (image, _labels(2, 4, 4, 4)), {"kernel_size": 2}),
        ("LazyLinear", (_values(),), {"out_features": 4}),
        ("LazyBatchNorm1d", (_values(),), {}),
        ("LazyBatchNorm2d", (image,), {}),
        ("FractionalMaxPool2d", (image,), {"kernel_size": 2, "output_ratio": 0.5}),
        ("FractionalMaxPool3d", (_values(1, 2, 4, 4, 4),), {"kernel_size": 2, "output_ratio": 0.5}),
        ("RReLU", (_values(),), {}),
        ("Hardsigmoid", (_values(),), {}),
        ("CosineSimilarity", (_values(), _values()), {}),
        ("PairwiseDistance", (_values(), _values()), {}),
        ("TripletMarginLoss", (_values(), _values(), _values()), {}),
    ]
    modules += [("Upsample", (image,), {"scale_factor": 2, "mode": mode}) for mode in ("nearest", "bilinear")]
    for name in ("Dropout", "Dropout1d", "Dropout2d", "Dropout3d", "AlphaDropout"):
        modules += [(name, (_values(4, 4, 4) if name == "Dropout1d" else image,), {"p": p}) for p in (0.0, 0.5)]
    for name in ("Embedding", "EmbeddingBag"):
        for limit in (None, 0.5):
            modules.append((name, (_labels(2, 3),), {"num_embeddings": 4, "embedding_dim": 4, "max_norm": limit}))
    sequence = _values(2, 3, 4)
    modules.append(("Linear", (sequence,), {"in_features": 4, "out_features": 4}))
    for first in (True, False):
        modules.append(("MultiheadAttention", (sequence,) * 3, {"embed_dim": 4, "num_heads": 2, "batch_first": first}))
        for name in ("RNN", "GRU", "LSTM"):
            modules.append((name, (sequence,), {"input_size": 4, "hidden_size": 4, "batch_first": first}))
    for name, args, options in modules:
        yield from module_variants(Sample(f"nn.{name}", args, {}, options))


def _distributions() -> Iterator[Sample]:
    for family, forms in DISTRIBUTIONS.items():
        for keywords in forms:
            parameters = {key: torch.eye(4) if "_" in key else _values() for key in keywords}
            value = getattr(torch.distributions, family)(**parameters).sample()
            yield Sample(f"distributions.{family}.log_prob", (value,), parameters)
            for method in ("sample", "rsample", "entropy"):
                yield Sample(f"distributions.{family}.{method}", (), parameters)
