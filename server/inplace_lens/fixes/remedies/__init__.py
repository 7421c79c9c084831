"""One remedy per file. Each has `propose(scene)`, which yields the fixes of its kind that the code allows.

The files without a `propose` hold what several remedies share.
"""

from collections.abc import Iterator
from typing import Protocol

from inplace_lens.findings import Kind
from inplace_lens.fixes.drafts import Draft
from inplace_lens.fixes.remedies import (
    backward_after_loop,
    clone_before_write,
    clone_read,
    clone_source,
    concatenate,
    create_graph,
    detach_constant,
    detach_state,
    drop_requires_grad,
    enable_grad,
    expand_for_real,
    inference_to_no_grad,
    inplace_flag,
    leave_no_grad,
    limit_backward,
    masked_assignment,
    merge_backward,
    move_update,
    no_grad_update,
    out_of_place,
    recompute_forward,
    reconnect,
    remove_data,
    reset_accumulator,
    reset_state,
    return_from_hook,
    single_views,
    split_backward,
    stack_buffer,
    stack_tensors,
    stop_caching,
    volatile_to_no_grad,
)
from inplace_lens.fixes.scene import Scene


class Remedy(Protocol):
    def propose(self, scene: Scene) -> Iterator[Draft]: ...


_NEW_TENSOR: tuple[Remedy, ...] = (return_from_hook, inplace_flag, out_of_place, masked_assignment, clone_before_write)
_NEW_LAYOUT: tuple[Remedy, ...] = (stack_buffer, concatenate)
_OLD_GRAPH: tuple[Remedy, ...] = (backward_after_loop, reset_accumulator, stop_caching, detach_state, reset_state)
_EARLY_UPDATE: tuple[Remedy, ...] = (move_update, limit_backward, split_backward, recompute_forward, detach_constant)

# Among fixes that fit equally well, the earlier remedy's come first.
REMEDIES: dict[Kind, tuple[Remedy, ...]] = {
    Kind.SAVED_OVERWRITTEN: (*_NEW_TENSOR, clone_read, *_NEW_LAYOUT, move_update),
    Kind.STALE_GRAPH: (*_OLD_GRAPH, *_EARLY_UPDATE, clone_read),
    Kind.OVERLAPPING_WRITE: (clone_source, *_NEW_TENSOR, expand_for_real),
    Kind.LEAF_WRITE: (drop_requires_grad, no_grad_update, *_NEW_TENSOR),
    Kind.VIEW_WRITE: (*_NEW_TENSOR, single_views, no_grad_update),
    Kind.FREED_GRAPH: (*_OLD_GRAPH, create_graph, merge_backward, recompute_forward, detach_constant),
    Kind.GRAPH_CUT: (volatile_to_no_grad, stack_tensors, enable_grad, leave_no_grad, reconnect, create_graph),
    Kind.INFERENCE_TENSOR: (inference_to_no_grad, clone_read),
    Kind.UNTRACKED_WRITE: (remove_data, *_NEW_TENSOR, clone_read, move_update, limit_backward, recompute_forward),
}
