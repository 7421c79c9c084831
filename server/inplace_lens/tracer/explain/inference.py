"""`inference-tensor`: a tensor made under `inference_mode` is saved or updated outside it."""

from __future__ import annotations

from inplace_lens.findings import Finding, Kind, Severity
from inplace_lens.tracer.explain.grad_switches import locate_grad_switch
from inplace_lens.tracer.explain.locations import locate
from inplace_lens.tracer.explain.naming import called_name, written_name
from inplace_lens.tracer.explain.refusal import Refusal
from inplace_lens.tracer.explain.story import Subject
from inplace_lens.tracer.explain.variables import find_live
from inplace_lens.tracer.recording.storages import record_of


def explain_inference_tensor(refusal: Refusal) -> Finding:
    is_saved = "cannot be saved" in refusal.message
    tensor = next((tensor for tensor in refusal.inputs if tensor.is_inference()), None)
    record = record_of(tensor) if tensor is not None else None
    live = find_live(record, tensor)
    name = (None if is_saved else written_name(refusal.call)) or (live[0] if live else None)
    subject = Subject(tensor, record, None)
    subject.name = name
    use = "must keep it for backward" if is_saved else "updates it outside inference mode"
    used = locate(refusal.call.stack, f"{called_name(refusal.call.stack) or 'this line'} {use}")
    made = record.made if record else None
    switch = "everything made under this is an inference tensor"
    what = "is later saved for backward" if is_saved else "is later updated outside inference mode"
    return Finding(
        Kind.INFERENCE_TENSOR,
        Severity.ERROR,
        f"this makes an inference tensor that {what}" if made else f"an inference tensor {what}",
        cause=locate(made, f"{subject.with_shape()} is an inference tensor") if made else None,
        saved=used if is_saved else None,
        origin=locate_grad_switch(made, switch, ("inference_mode",)) if made else None,
        backward=None if is_saved else used,
        operation=refusal.call.operation,
        tensor=subject.info(),
        notes=("tensors made under `torch.no_grad()` have no such limit",),
    )
