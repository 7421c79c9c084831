"""The cache of attrs's generated methods, with the real attrs."""

import sys

import attrs
import pytest

from inplace_lens.lsp import generated_code
from inplace_lens.lsp.generated_code import cached_attrs_code


@pytest.fixture
def compiled(monkeypatch):
    """The sources that were compiled and not found in the cache."""
    sources = []

    def counting(source, *rest):
        sources.append(source)
        return compile(source, *rest)

    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.setattr(generated_code, "compile", counting, raising=False)
    return sources


def define(cache, *fields):
    with cached_attrs_code(cache):
        return attrs.make_class(f"Of_{fields[0]}", list(fields))


def test_a_second_start_compiles_nothing(tmp_path, compiled):
    define(tmp_path / "cache", "x", "y")
    first_start = len(compiled)
    point = define(tmp_path / "cache", "x", "y")
    assert len(compiled) == first_start > 0
    assert (point(1, 2).y, point(1, 2) == point(1, 3)) == (2, False)


def test_a_changed_class_does_not_get_its_old_methods(tmp_path, compiled):
    define(tmp_path / "cache", "x", "y")
    assert define(tmp_path / "cache", "x", "y", "z")(1, 2, 3).z == 3


@pytest.mark.parametrize("content", [b"", b"not marshal", b"N", None], ids=["empty", "garbage", "other", "no folder"])
def test_a_cache_that_cannot_be_used_does_no_harm(tmp_path, compiled, content):
    cache = tmp_path / "missing" / "cache" if content is None else tmp_path / "cache"
    if content is not None:
        cache.write_bytes(content)
    assert define(cache, "x")(1).x == 1
