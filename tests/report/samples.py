"""Findings for the renderers, made from source in which «» marks the range."""

from inplace_lens.findings import Finding, GraphStep, Kind, Location, Severity, TensorInfo, Write

MAIN = "/project/main.py"


def at(line, marked, label="", path=MAIN, **fields):
    before, rest = marked.split("«")
    inside, after = rest.split("»")
    end = (before + inside).split("\n")
    source = before + inside + after
    return Location(
        path, line, len(before) + 1, line + len(end) - 1, len(end[-1]) + 1, label=label, source=source, **fields
    )


def finding(cause, kind=Kind.SAVED_OVERWRITTEN, message="this write spoils a saved tensor", **fields):
    return Finding(kind, Severity.ERROR, message, cause, **fields)


def rollout(kind=Kind.SAVED_OVERWRITTEN):
    cause = at(50, "        «states[:, :, t]» = memory.clone()", "`states` went from version 5 to 6")
    saved = at(18, "        memory = «self.cell(obs, memory)»", "`agent.cell` kept `memory`", "/project/agent.py")
    backward = at(62, "    «loss.backward()»")
    return finding(
        cause,
        kind,
        saved=saved,
        backward=backward,
        observed=True,
        tensor=TensorInfo("states", "memory", "float32", (1, 12, 6), saved_version=5, version=9),
        writes=(Write(cause, "__setitem__", 5, 6), Write(at(51, "        «states *= 0.9»"), "mul_", 6, 9, count=3)),
        notes=("all views of `states` share one version counter",),
        made=at(44, "    states = «torch.zeros(1, 12, 6)»"),
        views=(at(48, "        memory = «states[:, :, t - 1]»"),),
        graph_path=(GraphStep("MeanBackward0", backward), GraphStep("CopySlices"), GraphStep("MulBackward0", saved)),
    )
