"""From samples to the entries of the table."""

from __future__ import annotations

import contextlib
import subprocess
import sys
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch

from tools.torch_table.databases import Wanted, constructor_keywords, module_samples, operator_samples
from tools.torch_table.extras import extra_samples
from tools.torch_table.probe import Observation, copied_when_strided, observe
from tools.torch_table.sample import Sample, default_features, features_of, signature
from tools.torch_table.summary import summarise

# Only these facts lead to findings, so only they are compared across conditions.
_COMPARED = ("save", "alias", "write")
_SAMPLES_COMPARED = 6
_ROOT = Path(__file__).parents[2]

Probed = list[tuple[Sample, Observation]]


def probe_all(wanted: Wanted) -> dict[str, Probed]:
    probed = defaultdict(list)
    torch.set_num_threads(1)
    with warnings.catch_warnings(), torch.random.fork_rng():
        warnings.simplefilter("ignore")
        extras = [sample for sample in extra_samples() if wanted(sample.name)]
        # The databases' einsum samples pass one list; the extras have the form that people write.
        samples = [*extras, *operator_samples(lambda name: wanted(name) and name != "einsum"), *module_samples(wanted)]
        for sample in samples:
            if seen := observe(sample):
                probed[sample.name].append((sample, seen))
    return dict(sorted(probed.items()))


def entry_for(name: str, probed: Probed) -> dict[str, Any]:
    first = probed[0][0]
    entry = summarise([(features_of(sample), seen) for sample, seen in probed], default_features(first))
    if positions := signature(name)[0]:
        entry["keywords"] = positions
    if first.options is not None or name.startswith("distributions."):
        entry["options"] = constructor_keywords(name if first.options is not None else name.rpartition(".")[0])
    conditions: dict[str, Callable[[Sample], Iterable[str] | None]] = {
        "device": _under(lambda: torch.backends.mkldnn.flags(enabled=False)),
        "autocast": _under(lambda: torch.autocast("cpu", torch.bfloat16)),
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for condition, probe in conditions.items():
            chosen = _compared(probed)
            lost = _lost(chosen, [probe(sample) for sample, _ in chosen], ("save",))
            if lost:
                entry.setdefault("depends", {})[condition] = lost
        copied = [pair for row in probed for pair in copied_when_strided(*row).items()]
    if copied:
        # The lowest rank at which a strided operand is copied comes last, and so stays.
        entry["copies"] = dict(sorted(dict(sorted(copied, reverse=True)).items()))
    return entry


def version_differences(probed: dict[str, Probed], python: str) -> dict[str, list[str]]:
    """Probe the same samples with the torch of another interpreter, and list the facts that do not hold there."""
    chosen = {name: _compared(rows) for name, rows in probed.items()}
    with tempfile.TemporaryDirectory() as folder:
        exchange = Path(folder, "samples.pt")
        packed = {name: [_packed(sample) for sample, _ in rows] for name, rows in chosen.items()}
        torch.save(packed, exchange)
        subprocess.run([python, "-m", "tools.torch_table.build", str(exchange)], cwd=_ROOT, check=True)
        answers = torch.load(exchange, weights_only=False)
    return {name: lost for name, rows in chosen.items() if (lost := _lost(rows, answers[name], _COMPARED))}


def _packed(sample: Sample) -> bytes:
    """Each sample is pickled alone, so that one that the other release cannot load loses only itself."""
    with tempfile.TemporaryFile() as file, contextlib.suppress(Exception):
        torch.save(sample, file)
        file.seek(0)
        return file.read()
    return b""


def _answer(exchange: str) -> None:
    """The other interpreter's half of `version_differences`."""

    def facts(packed: bytes) -> frozenset[str] | None:
        with tempfile.TemporaryFile() as file, contextlib.suppress(Exception):
            file.write(packed)
            file.seek(0)
            seen = observe(torch.load(file, weights_only=False))
            return seen.facts if seen else None
        return None

    questions = torch.load(exchange, weights_only=False)
    torch.save({name: [facts(each) for each in samples] for name, samples in questions.items()}, exchange)


def _compared(probed: Probed) -> Probed:
    relevant = [row for row in probed if any(fact.startswith(_COMPARED) for fact in row[1].facts)]
    return relevant[:: max(1, len(relevant) // _SAMPLES_COMPARED)]


def _under(condition: Callable[[], Any]) -> Callable[[Sample], Iterable[str] | None]:
    def probe(sample: Sample) -> Iterable[str] | None:
        with condition():
            seen = observe(sample)
        return seen.facts if seen else None

    return probe


def _lost(probed: Probed, others: list[Iterable[str] | None], verbs: tuple[str, ...]) -> list[str]:
    lost: set[str] = set()
    for (_, seen), other in zip(probed, others, strict=True):
        if other is not None:
            lost |= {fact for fact in seen.facts.difference(other) if fact.startswith(verbs)}
    return sorted(lost)


if __name__ == "__main__":
    _answer(sys.argv[1])
