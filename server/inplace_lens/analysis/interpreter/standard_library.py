"""The standard library, and the helper packages that training scripts pass their data through."""

from __future__ import annotations

import itertools
from typing import Any

from inplace_lens.analysis.interpreter import command_line, introspection
from inplace_lens.analysis.interpreter.builtins import FUNCTIONS, Implementation, implements, make_dictionary
from inplace_lens.analysis.interpreter.classes import Instance
from inplace_lens.analysis.interpreter.containers import Dictionary, Sequence, Stream, collect, hashable
from inplace_lens.analysis.interpreter.functions import GeneratedContext, Partial, Routine, Wrapped
from inplace_lens.analysis.interpreter.imports import External
from inplace_lens.analysis.interpreter.operators import WORDS, binary
from inplace_lens.analysis.interpreter.ranges import Range
from inplace_lens.analysis.interpreter.run import Run
from inplace_lens.analysis.interpreter.values import Call, Native, Unknown, Value, Visit, call_value, each_of

# Importing this module completes FUNCTIONS, with what the other two register.
__all__ = ["FUNCTIONS", "command_line", "introspection"]


@implements("tqdm.tqdm", "tqdm.auto.tqdm", "tqdm.notebook.tqdm", "tqdm.autonotebook.tqdm", "rich.progress.track")
def _progress_bar(run: Run, call: Call) -> Any:
    source = call.get(0, "iterable")
    return source if isinstance(source, Range) else Stream(lambda visit: each_of(run, source, visit))


@implements("typing.cast")
def _cast(run: Run, call: Call) -> Any:
    return call.get(1)


@implements("functools.partial")
def _partial(run: Run, call: Call) -> Any:
    return Partial(call.get(0), call.rest())


@implements("functools.wraps")
def _wraps(run: Run, call: Call) -> Any:
    return Native(lambda run, decorated: decorated.get(0))


@implements("functools.reduce")
def _reduce(run: Run, call: Call) -> Any:
    items = [*call.args[2:], *collect(run, call.get(1)).items] or [Unknown()]
    result = items[0]
    for item in items[1:]:
        result = call_value(run, call.get(0), Call([result, item]))
    return result if isinstance(result, Value) else Unknown()


class _Cached(Routine):
    def __init__(self, run: Run, function: Value) -> None:
        self._function = function
        self._results = Dictionary(run)

    def attribute(self, run: Run, name: str) -> Any:
        return self._results.attribute(run, "clear") if name == "cache_clear" else Unknown(name)

    def call(self, run: Run, call: Call) -> Any:
        key = hashable(Sequence(run, call.values(), True))
        if key not in self._results.fields:
            run.heap.put(self._results, key, self._function.call(run, call))
        return self._results.fields[key]


@implements("functools.cache", "functools.lru_cache")
def _cache(run: Run, call: Call) -> Any:
    function = call.get(0)
    return _Cached(run, function) if isinstance(function, Value) else Native(_cache)


@implements("functools.singledispatch", "functools.singledispatchmethod")
def _dispatching(run: Run, call: Call) -> Any:
    """The decorated function is only the fallback, and which one runs is not worked out."""
    return Wrapped(lambda run, call: Unknown())


@implements("contextlib.contextmanager")
def _context_manager(run: Run, call: Call) -> Any:
    return Wrapped(lambda run, inner: GeneratedContext(call_value(run, call.get(0), inner)))


@implements("contextlib.nullcontext", "contextlib.suppress")
def _null_context(run: Run, call: Call) -> Any:
    return Value()


@implements("itertools.chain")
def _chain(run: Run, call: Call) -> Any:
    parts = [collect(run, each) for each in call.args]
    return Sequence(run, (item for part in parts for item in part.items), open=call.open or any(p.open for p in parts))


@implements("itertools.chain.from_iterable")
def _chain_from(run: Run, call: Call) -> Any:
    parts = collect(run, call.get(0))
    return _chain(run, Call(list(parts.items), open=parts.open))


@implements("itertools.count")
def _count(run: Run, call: Call) -> Any:
    return Range(call.get(0, "start", 0), 2**50, call.get(1, "step", 1))


@implements("itertools.islice")
def _islice(run: Run, call: Call) -> Any:
    def produce(visit: Visit) -> bool:
        limit, seen = call.get(1) if len(call.args) == 2 else None, itertools.count(1)
        each_of(run, call.get(0), lambda item: visit(item) and next(seen) != limit)
        return False

    return Stream(produce)


@implements("itertools.product")
def _product(run: Run, call: Call) -> Any:
    parts = [collect(run, each) for each in call.args]
    rows = list(itertools.islice(itertools.product(*(part.items for part in parts)), 9))
    open = len(rows) > 8 or bool(call.kwargs) or any(part.open for part in parts)
    return Sequence(run, (Sequence(run, row, True, bool(call.kwargs)) for row in rows), open=open)


@implements("collections.defaultdict")
def _default_dictionary(run: Run, call: Call) -> Any:
    result = make_dictionary(run, call.rest())
    result.factory = call.get(0)
    return result


@implements("collections.deque")
def _deque(run: Run, call: Call) -> Any:
    result = collect(run, call.get(0, "iterable", Sequence(run, ())))
    limit = call.get(1, "maxlen")
    result.capacity = limit if isinstance(limit, int) else None
    return result


@implements("collections.namedtuple")
def _named_tuple(run: Run, call: Call) -> Any:
    listed = call.get(1, "field_names")
    names = listed.replace(",", " ").split() if isinstance(listed, str) else collect(run, listed).items

    def construct(run: Run, call: Call) -> Any:
        result = Sequence(run, (call.get(place, name, Unknown()) for place, name in enumerate(names)), True)
        result.names = tuple(names)
        return result

    return Native(construct)


@implements("types.SimpleNamespace", "argparse.Namespace")
def _namespace(run: Run, call: Call) -> Any:
    return Instance(run, None, dict(call.kwargs))


@implements("dataclasses.replace")
def _replace(run: Run, call: Call) -> Any:
    record = call.get(0)
    return (
        Instance(run, record.cls, record.fields | call.kwargs)
        if type(record) is Instance and not call.open
        else Unknown()
    )


@implements("dataclasses.asdict")
def _as_dictionary(run: Run, call: Call) -> Any:
    record = call.get(0)
    return Dictionary(run, dict(record.fields)) if type(record) is Instance else Unknown()


@implements("enum.auto")
def _enum_member(run: Run, call: Call) -> Any:
    return External(f"enum.member_{run.node.lineno}")


@implements("random.sample")
def _sample(run: Run, call: Call) -> Any:
    """The first items are as likely as any. Constants are left unknown, so that no branch depends on the draw."""
    population, count = collect(run, call.get(0)), call.get(1, "k")
    items = population.items[: count if isinstance(count, int) else 2]
    return Sequence(run, (item if isinstance(item, Value) else Unknown() for item in items), open=True)


@implements("heapq.heappush", "heapq.heappop", "heapq.heappushpop", "heapq.heapreplace", "heapq.heapify")
def _rearrange(run: Run, call: Call) -> Any:
    if type(heap := call.get(0)) is Sequence:
        heap.replace(run, (), open=True)
    return Unknown()


@implements("random.randint", "random.randrange", "math.floor", "math.ceil", "round")
def _integer(run: Run, call: Call) -> Any:
    return Unknown(kind=int)


def _operator(word: str, in_place: bool) -> Implementation:
    return lambda run, call: binary(run, word, call.get(0), call.get(1), in_place)


for _word in set(WORDS.values()) - {"neg", "pos", "invert"}:
    implements(f"operator.{_word}")(_operator(_word, False))
    implements(f"operator.i{_word}")(_operator(_word, True))
