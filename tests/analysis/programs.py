"""The collections of tiny programs in tests/programs/analysis.

A line `=== title` starts a program. A comment names the kind expected on its line (see support.py), and `=> text`
gives that line in the program's fixed twin. A program without any marker is an innocent lookalike.
"""

import re
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "programs" / "analysis"
PRELUDE = """\
import argparse, collections, contextlib, copy, dataclasses, functools, itertools, math, operator, random, types
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
torch.manual_seed(0)
def mlp(outputs=4):
    return nn.Sequential(nn.Linear(4, 4), nn.ReLU(inplace=True), nn.Linear(4, outputs))
def sgd(module):
    return torch.optim.SGD(module.parameters(), lr=0.1)
def batches(count=3):
    return [(torch.randn(8, 4), torch.randint(4, (8,))) for _ in range(count)]
def activation():
    return nn.Linear(4, 4)(torch.randn(8, 4))
"""


def programs_in(name):
    parts = re.split(r"^=== (.*)\n", (FOLDER / name).read_text(), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def fixed_twin(text):
    replaced = re.sub(r"^( *).*# .*=> (.*)$", r"\1\2", text, flags=re.MULTILINE)
    return re.sub(r"  # .*", "", replaced)


def runnable_programs():
    """Title and text of each whole program, and of the fixed twin of each that has a bug."""
    programs = {}
    for path in sorted(FOLDER.glob("*.txt")):
        for title, text in programs_in(path.name).items() if path.name != "library.txt" else ():
            programs[title] = PRELUDE + text
            if "=>" in text:
                programs[f"{title} (fixed)"] = PRELUDE + fixed_twin(text)
    return programs
