"""`argparse`. A program is taken to run with its default options."""

from __future__ import annotations

from typing import Any

from inplace_lens.analysis.interpreter.builtins import implements
from inplace_lens.analysis.interpreter.classes import Instance
from inplace_lens.analysis.interpreter.containers import Sequence
from inplace_lens.analysis.interpreter.heap import MISSING
from inplace_lens.analysis.interpreter.run import Run
from inplace_lens.analysis.interpreter.values import Call, Native, Unknown, call_value


class ArgumentParser(Instance):
    def inherited(self, run: Run, name: str) -> Any:
        if name in ("add_argument_group", "add_mutually_exclusive_group"):
            return Native(lambda run, call: self)
        methods = {"add_argument": self._add, "set_defaults": self._set_defaults, "parse_args": self._parse}
        if name == "parse_known_args":
            return Native(lambda run, call: Sequence(run, (self._parse(run, call), Unknown()), True))
        return Native(methods[name]) if name in methods else MISSING

    def _add(self, run: Run, call: Call) -> None:
        flags = [flag for flag in call.args if isinstance(flag, str)]
        name = call.kwargs.get("dest") or next((flag for flag in flags if flag[:2] == "--"), "".join(flags[:1]))
        action = call.kwargs.get("action")
        implied = False if action == "store_true" else True if action == "store_false" else Unknown()
        default, convert = call.kwargs.get("default", implied), call.kwargs.get("type")
        if isinstance(default, str) and convert is not None:
            # A default that is text is parsed as if it had been typed.
            default = call_value(run, convert, Call([default]))
        if isinstance(name, str):
            self.fields.setdefault("--" + name.lstrip("-").replace("-", "_"), default)

    def _set_defaults(self, run: Run, call: Call) -> None:
        self.fields.update((f"--{name}", value) for name, value in call.kwargs.items())

    def _parse(self, run: Run, call: Call) -> Any:
        given = call.get(0, "args")
        defaults = {name[2:]: value for name, value in self.fields.items() if name.startswith("--")}
        return Instance(run, None, {} if isinstance(given, Sequence) and given.items else defaults)


@implements("argparse.ArgumentParser")
def _argument_parser(run: Run, call: Call) -> Any:
    return ArgumentParser(run, None)
