"""A location must follow its own line through any edits, or be given up. It must never land on a twin."""

import random

from inplace_lens.lsp.tracking.tracked import move_location
from inplace_lens.sources import Source

BODY = [
    "    def forward(self, x):",
    "        identity = x",
    "        out = self.relu(self.conv(x))",
    "        out += identity",
    "        return out",
    "",
]
WRITE = BODY[3]


def source_of(lines):
    return Source("/model.py", "".join(f"{text}\n" for _, text in lines))


def edit_at_random(lines, generator):
    """Each line is (its number before any edit, its text). An edited or new line has no number."""
    index = generator.randrange(len(lines))
    new = (None, f"        changed_{generator.randrange(10**6)} = 0")
    match generator.choice(["insert", "delete", "edit", "rename", "delete class"]):
        case "insert":
            lines.insert(index, new)
        case "delete" if not lines[index][1].startswith("class"):
            del lines[index]
        case "edit" if not lines[index][1].startswith("class"):
            lines[index] = new
        case "rename" if lines[index][1].startswith("class"):
            lines[index] = (None, f"class Renamed{generator.randrange(10**6)}(nn.Module):")
        case "delete class" if lines[index][1].startswith("class") and len(lines) > 2 * len(BODY):
            ends = (end for end in range(index + 1, len(lines)) if lines[end][1].startswith("class"))
            del lines[index : next(ends, len(lines))]


def test_random_edits_to_a_file_of_identical_blocks():
    followed = surviving = 0
    for seed in range(1500):
        generator = random.Random(seed)
        blocks = range(generator.choice([2, 5, 40]))
        texts = [text for block in blocks for text in (f"class Block{block}(nn.Module):", *BODY)]
        lines = list(enumerate(texts, 1))
        old = source_of(lines)
        for _ in range(generator.randint(1, 6)):
            edit_at_random(lines, generator)
        new, now = source_of(lines), {before: line for line, (before, _) in enumerate(lines, 1)}
        for line in (line for line, text in enumerate(texts, 1) if text == WRITE):
            moved = move_location(old.locate(line, 9, line, len(WRITE) + 1), old, new)
            assert moved is None or moved.line == now.get(line), (seed, line)
            followed += moved is not None
            surviving += line in now
    assert followed > 0.98 * surviving


def test_a_statement_over_several_lines_is_given_up_when_any_of_them_changes():
    old = Source("/a.py", "x = 1\nout.add_(\n    y\n)\n")
    location = old.locate(2, 1, 4, 2)
    moved = move_location(location, old, Source("/a.py", f"\n{old.text}"))
    assert (moved.line, moved.end_line) == (3, 5)
    assert move_location(location, old, Source("/a.py", old.text.replace("y", "z"))) is None
    assert move_location(location, old, Source("/a.py", old.text.replace("y\n", "y\n    + 1\n"))) is None


def test_other_line_ends_and_trailing_spaces_are_no_change():
    old = Source("/a.py", "x = 1\nx += y  \n")
    assert move_location(old.locate(2, 1, 2, 7), old, Source("/a.py", "x = 1\r\nx += y")).line == 2
