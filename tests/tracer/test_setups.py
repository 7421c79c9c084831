"""The single-process set-ups, blind: each gets its `# WRITE` line, and its `FIX=1` variant gets nothing."""

import pytest

from tests.support.cli import copy_blind
from tests.support.tracing import run_file

VARIANTS = (
    "1h 1i:thorough 2d 2d:CKPT=reentrant 2d:CKPT=nonreentrant 4b 4e 4e:VMAP=1 4g:FP32=1 4h 5a 5a:IMPL=foreach "
    "5a:IMPL=fused 5b 5d 5e 5f 5g 5g:CELL=LSTMCell 5h 5i 5j 5k 5k:VIA=data 5k:VIA=hooks 5k:VIA=numpy:thorough 6c"
)


def run_blind(variant, folder, monkeypatch):
    name, *switches = variant.split(":")
    for switch in switches:
        if "=" in switch:
            monkeypatch.setenv(*switch.split("="))
    script, marked = copy_blind(name, folder)
    return run_file(script, thorough="thorough" in switches), marked


@pytest.mark.parametrize("variant", VARIANTS.split())
def test_the_write_is_blamed(variant, tmp_path, monkeypatch):
    outcome, marked = run_blind(variant, tmp_path, monkeypatch)
    assert [finding.cause.line for finding in outcome.loud] == marked


@pytest.mark.parametrize("variant", [*VARIANTS.split(), "4a", "4c", "4d", "5c", "5c:thorough"])
def test_the_fixed_variant_is_left_alone(variant, tmp_path, monkeypatch):
    monkeypatch.setenv("FIX", "1")
    outcome, _ = run_blind(variant, tmp_path, monkeypatch)
    assert (outcome.error, outcome.findings, outcome.notices) == (None, [], ())


@pytest.mark.parametrize(("variant", "call_line"), [("4a", 16), ("4a:BACKEND=eager", 16), ("4c", 14), ("4d", 16)])
def test_compiled_code_is_blamed_at_the_call(variant, call_line, tmp_path, monkeypatch):
    outcome, _ = run_blind(variant, tmp_path, monkeypatch)
    assert [finding.cause.line for finding in outcome.loud] == [call_line]
