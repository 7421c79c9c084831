"""lsprotocol's classes behave the same when they are built at first use. Each side needs a process of its own."""

import subprocess
import sys

LAZILY = "from inplace_lens.lsp.lazy_types import import_lsprotocol_lazily, is_built; import_lsprotocol_lazily()\n"
CLASSES = """
import attrs
from lsprotocol import converters, types
converter = converters.get_converter()
classes = [cls for cls in vars(types).values() if isinstance(cls, type) and "__attrs_attrs__" in vars(cls)]
"""
DESCRIBE = """
for cls in classes:
    fields = [(field.name, str(field.type), field.default, bool(field.validator)) for field in attrs.fields(cls)]
    print(cls.__name__, fields, cls.__hash__ is None)
start, end = types.Position(1, 2), types.Position(line=3, character=4)
print(start, start < end, start == types.Position(1, 2), types.Range(start, end) == types.Range(start, end))
edit = converter.unstructure(types.WorkspaceEdit({"file:///a.py": [types.TextEdit(types.Range(start, end), "x")]}))
print(edit, converter.structure(edit, types.WorkspaceEdit))
try:
    types.Position(-1, 0)
except ValueError as error:
    print("refused:", error)
"""


def output_of(program):
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout


def test_every_class_is_the_same_as_when_it_is_built_at_import():
    eager = output_of(CLASSES + DESCRIBE)
    assert eager.count("\n") > 500 and "refused:" in eager
    assert output_of(LAZILY + CLASSES + DESCRIBE) == eager


def test_only_the_classes_in_use_are_built():
    report = "print(is_built(types.Color), sum(map(is_built, classes)) < len(classes) / 10)\n"
    program = LAZILY + CLASSES + report + "types.Color(0.0, 0.0, 0.0, 1.0)\n" + report
    assert output_of(program).split() == ["False", "True", "True", "True"]
