"""`inplace-lens run` on jobs of several processes, and `merge`."""

import socket
import sys
from pathlib import Path

import pytest

from inplace_lens.findings import Report
from tests.support.cli import BROKEN, copy_blind, inplace_lens

TORCHRUN = (
    *(sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"),
    *("--rdzv-backend", "static", "--master-addr", "127.0.0.1", "--local-addr", "127.0.0.1"),
)
# Two ranks forked from one import of torch, to run several set-ups at the price of one.
RANKS_BY_FORK = """\
import multiprocessing, os, runpy, sys, torch, torch._dynamo
def rank_main(rank, script):
    os.environ.update(RANK=str(rank), WORLD_SIZE="2", STORE=script + ".store")
    try:
        kept = runpy.run_path(script, run_name="__main__")
    finally:
        # Freeing DDP just after its last collective can deadlock inside torch, traced or not.
        sys.stdout.flush()
        os._exit(0)
for script in sys.argv[1:]:
    ranks = [multiprocessing.get_context("fork").Process(target=rank_main, args=(n, script)) for n in (0, 1)]
    for rank in ranks: rank.start()
    for rank in ranks: rank.join()
"""
DISTRIBUTED = ("1b", "1c", "1d", "1e", "1f", "1g")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def run_job(folder, *command, **env):
    done = inplace_lens("run", "--report", "report.json", *command, cwd=folder, env={"GLOO_SOCKET_IFNAME": "lo", **env})
    report = Report.load(folder / "report.json")
    assert report.notices == ()
    return done, report.findings


def test_two_ranks_of_a_launcher_name_the_guilty_one(tmp_path):
    script, lines = copy_blind("1e", tmp_path)
    done, findings = run_job(
        tmp_path, "--", *TORCHRUN, "--master-port", free_port(), script, STORE=str(tmp_path / "store")
    )
    assert done.returncode == 1
    assert [([finding.cause.line], finding.ranks) for finding in findings] == [(lines, (1,))]


@pytest.mark.parametrize("fix", ["", "1"], ids=["broken", "fixed"])
def test_collectives_ddp_and_fsdp(tmp_path, fix):
    (tmp_path / "ranks.py").write_text(RANKS_BY_FORK)
    marked = dict(copy_blind(name, tmp_path) for name in DISTRIBUTED)
    harmless, _ = copy_blind("1a", tmp_path)
    done, findings = run_job(tmp_path, "ranks.py", harmless, *marked, FIX=fix)
    if fix:
        assert (findings, done.stdout.count("RESULT")) == ((), 2 * (len(marked) + 1))
        return
    expected = sorted((str(script), line) for script, lines in marked.items() for line in lines)
    assert sorted((finding.cause.path, finding.cause.line) for finding in findings) == expected
    assert next(finding.ranks for finding in findings if "1c_" in finding.cause.path) == (0, 1)


def test_an_fsdp_step_that_is_seen_call_by_call(tmp_path):
    (tmp_path / "ranks.py").write_text(RANKS_BY_FORK)
    script, (line,) = copy_blind("1f", tmp_path)
    steps = {
        "closure.py": "opt.step(lambda: None)",
        "hooked.py": "opt.register_step_post_hook(lambda *_: None); opt.step()",
        "harmless.py": "opt.step(lambda: loss.backward()); loss = net(x).sum()",
    }
    for name, step in steps.items():
        (tmp_path / name).write_text(script.read_text().replace("opt.step()", step))
    done, findings = run_job(tmp_path, "ranks.py", *(tmp_path / name for name in steps))
    assert done.stdout.count("RESULT") == 2 * len(steps)
    blamed = sorted((Path(finding.cause.path).name, finding.cause.line, finding.via) for finding in findings)
    assert blamed == [("closure.py", line, "fsdp"), ("hooked.py", line, "fsdp")]


SPAWNS = """\
import os, signal, torch
def work(rank):
    os.environ.update(RANK=str(rank), WORLD_SIZE="2")
    y = torch.ones(2, requires_grad=True).exp()
    y.data += 1
    y.sum().backward()
    os.kill(os.getpid(), signal.SIGKILL)
if __name__ == "__main__":
    torch.multiprocessing.spawn(work)
"""


def test_a_spawned_rank_that_is_killed_still_reports(tmp_path):
    (tmp_path / "main.py").write_text(SPAWNS)
    done, findings = run_job(tmp_path, "main.py")
    assert "SIGKILL" in done.stderr
    assert [(finding.cause.line, finding.ranks) for finding in findings] == [(5, (0,))]


def test_torch_first_imported_in_a_thread(tmp_path):
    first = (
        "import threading; thread = threading.Thread(target=__import__, args=['torch']); thread.start(); thread.join()"
    )
    (tmp_path / "main.py").write_text(BROKEN.replace("import torch", f"{first}; import torch"))
    _, findings = run_job(tmp_path, "main.py")
    assert [finding.cause and finding.cause.line for finding in findings] == [3]


def test_nodes_write_into_one_folder_and_merge_joins_them(tmp_path):
    (tmp_path / "main.py").write_text(BROKEN)
    for rank in ("0", "5"):
        inplace_lens("run", "--report-dir", "shared", "main.py", cwd=tmp_path, env={"RANK": rank, "WORLD_SIZE": "8"})
    merged = inplace_lens("merge", "shared", "--report", "all.json", cwd=tmp_path)
    assert (merged.returncode, merged.stdout.count("error[saved-overwritten]")) == (1, 1)
    assert [finding.ranks for finding in Report.load(tmp_path / "all.json").findings] == [(0, 5)]

    (tmp_path / "shared" / "process-cut-short.json").write_text('{"schema": 1, "find')
    damaged = inplace_lens("merge", "shared", cwd=tmp_path)
    assert (damaged.returncode, damaged.stdout) == (2, merged.stdout)
    assert "process-cut-short.json is not an inplace-lens report" in damaged.stderr
    assert "there is no elsewhere" in inplace_lens("merge", "elsewhere", cwd=tmp_path).stderr
