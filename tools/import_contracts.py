"""A contract for import-linter, which can forbid named packages but cannot allow only some."""

from __future__ import annotations

import sys
from typing import cast

from grimp import ImportGraph
from importlinter import Contract, ContractCheck, fields, output


class OnlyImports(Contract):
    """`module` imports only itself, the standard library and `allowed`, which leads to no other third party."""

    module = fields.StringField()
    allowed = fields.ListField(subfield=fields.StringField(), required=False)

    def check(self, graph: ImportGraph, verbose: bool, **kwargs: object) -> ContractCheck:
        module = cast(str, self.module)
        permitted = [module, *cast(list[str], self.allowed or []), *sys.stdlib_module_names]
        own_package = module.split(".")[0]
        members = {module} | graph.find_descendants(module)
        direct = {name for member in members for name in graph.find_modules_directly_imported_by(member)}
        reached = graph.find_upstream_modules(module, as_package=True)
        third_parties = {name for name in reached if name.split(".")[0] != own_package}
        chains = [
            min(filter(None, (graph.find_shortest_chain(member, name) for member in members)), key=len)
            for name in sorted(direct | third_parties)
            if not any(f"{name}.".startswith(f"{prefix}.") for prefix in permitted)
        ]
        return ContractCheck(kept=not chains, metadata={"chains": chains})

    def render_broken_contract(self, check: ContractCheck) -> None:
        for chain in check.metadata["chains"]:
            output.print_error(" -> ".join(chain))
