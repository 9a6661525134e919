"""The commands that look at manifolds themselves: `list`, `show` and `check`."""

import json
from typing import Annotated

import typer

from symmfd._cli.options import Backend, BackendOption, ManifoldName, Settings
from symmfd._cli.outcome import FAILURE

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def list_builtins(as_json: AsJson = False) -> None:
    """List the built-in manifolds."""
    from symmfd._definition.catalogue import builtins

    found = builtins()
    if as_json:
        keys = ("name", "dim", "coordinates", "parameters", "description")
        entries = [{key: getattr(entry, key) for key in keys} for entry in found.values()]
        print(json.dumps({"manifolds": entries}, indent=2, default=lambda array: array.tolist()))
        return
    coordinates = {name: ", ".join(entry.coordinates) for name, entry in found.items()}
    name_width, width = max(map(len, found)), max(map(len, coordinates.values()))
    for name, entry in found.items():
        print(f"{name:<{name_width}}  {coordinates[name]:<{width}}  {entry.description}")


def show(
    manifold: ManifoldName,
    latex: Annotated[bool, typer.Option("--latex", help="Write the formulas in LaTeX.")] = False,
    code: Annotated[
        bool, typer.Option("--code", help="Print the source of the kernels that distances use.")
    ] = False,
    numpy: Annotated[
        bool, typer.Option("--numpy", help="As --code, but a NumPy module that stands alone.")
    ] = False,
    settings: Settings = None,
    backend: BackendOption = Backend.auto,
) -> None:
    """Show what is derived from a manifold's formulas."""
    from symmfd._cli.spaces import open_space
    from symmfd._manifold.report import describe, generated_source, numpy_module

    loaded = open_space(manifold, settings, backend).manifold
    if latex or not (code or numpy):
        print(describe(loaded, latex=latex).rstrip("\n"))
    if numpy:
        print(numpy_module(loaded).rstrip("\n"))
    elif code:
        print(generated_source(loaded).rstrip("\n"))


def check(
    manifold: ManifoldName,
    settings: Settings = None,
    backend: BackendOption = Backend.auto,
    as_json: AsJson = False,
) -> None:
    """Test a manifold's metric, periods, inverse and closed form."""
    from symmfd._cli.spaces import open_space

    loaded = open_space(manifold, settings, backend).manifold
    findings = loaded.check()
    passed = all(finding.passed for finding in findings)
    if as_json:
        checks = [{"name": f.name, "passed": bool(f.passed), "detail": f.detail} for f in findings]
        print(json.dumps({"manifold": loaded.name, "passed": passed, "checks": checks}, indent=2))
    else:
        width = max(len(finding.name) for finding in findings)
        for finding in findings:
            verdict = "ok" if finding.passed else "FAILED"
            print(f"{verdict:<6}  {finding.name:<{width}}  {finding.detail}")
    if not passed:
        raise typer.Exit(FAILURE)
