"""Seeded straight-line tensor programs: one statement a line, with views, writes and a final backward.

Every variable holds a float32 tensor. `run_program` executes one in real torch, statement by statement.
"""

import random
import warnings
from dataclasses import dataclass

SQUARE, ROW, HALF = (4, 4), (4,), (2, 4)

UNARY = (
    "{}.exp()",
    "{}.sigmoid()",
    "torch.tanh({})",
    "{}.relu()",
    "{}.sin()",
    "{}.abs()",
    "{}.clone()",
    "{}.softmax(-1)",
    "{}.cumsum(0)",
    "{}.clamp(-1, 1)",
    "-{}",
    "{} + 1",
    "{} * 2",
    "{} / 3",
    "{} ** 2",
    "1 - {}",
)
BINARY = ("{} + {}", "{} - {}", "{} * {}", "{} / ({}.abs() + 1)", "torch.maximum({}, {})", "torch.lerp({}, {}, 0.5)")
# Template, the shape it needs (None for any), the shape it gives (None for the same).
VIEWS = (
    ("{}.t()", SQUARE, SQUARE),
    ("{}[1]", SQUARE, ROW),
    ("{}[:, 2]", SQUARE, ROW),
    ("{}[:2]", SQUARE, HALF),
    ("{}.chunk(2)[0]", SQUARE, HALF),
    ("{}.unbind(0)[1]", SQUARE, ROW),
    ("{}.expand(4, 4)", ROW, SQUARE),
    ("{}.detach()", None, None),
    ("{}.contiguous()", None, None),
    ("{}.float()", None, None),
    ("{}[...]", None, None),
)
WRITES = ("{} += 1", "{} *= 2", "{}.relu_()", "{}.tanh_()", "{}.clamp_(-1, 1)", "{}.zero_()", "{}[0] = 0.5")
BINARY_WRITES = ("{} += {}", "{} *= {}", "{}.sub_({})", "{}.copy_({})")


def random_program(seed, length=8):
    """The text of program number `seed`: three inputs, `length` random statements, a loss and its backward."""
    chance = random.Random(seed)
    lines = [
        "import torch",
        "torch.manual_seed(0)",
        "w = torch.randn(4, 4, requires_grad=True)",
        "x = torch.randn(4, 4)",
        "h = w + x",
    ]
    shapes = {"w": SQUARE, "x": SQUARE, "h": SQUARE}

    def pick(shape=None):
        names = [name for name, own in shapes.items() if shape in (None, own)]
        # Recent values are likelier, which makes chains; the leaf is rarer, as writing it ends the program.
        weights = [0.3 if name == "w" else place + 1 for place, name in enumerate(names)]
        return chance.choices(names, weights)[0]

    for number in range(length):
        first, roll = pick(), chance.random()
        shape = shapes[first]
        if roll < 0.28:
            value = chance.choice(UNARY).format(first)
        elif roll < 0.48:
            templates = (*BINARY, "{} @ {}") if shape == SQUARE else BINARY
            value = chance.choice(templates).format(first, pick(shape))
        elif roll < 0.72:
            template, _, result = chance.choice([view for view in VIEWS if view[1] in (None, shape)])
            value, shape = template.format(first), result or shape
        else:
            lines.append(chance.choice(WRITES if roll < 0.9 else BINARY_WRITES).format(first, pick(shape)))
            continue
        lines.append(f"v{number} = {value}")
        shapes[f"v{number}"] = shape
    terms = dict.fromkeys([pick(), pick(), "h"])
    lines += ["loss = " + " + ".join(f"{name}.sum()" for name in terms), "loss.backward()"]
    return "\n".join(lines) + "\n"


@dataclass
class Outcome:
    variables: dict
    error: RuntimeError | None = None
    line: int | None = None  # of the statement that raised


def run_program(text, after_line=None):
    """Run `text` in this process; `after_line(number, variables)` is called after each statement that succeeds."""
    variables = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for number, line in enumerate(text.splitlines(), 1):
            try:
                exec(line, variables)
            except RuntimeError as error:
                return Outcome(variables, error, number)
            if after_line:
                after_line(number, variables)
    return Outcome(variables)
