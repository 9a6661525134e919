"""Run the passes over a definition, and gather what they prove."""

from typing import Any

from symmfd._definition.as_text import formula_text
from symmfd._definition.facts import Outline, Piece, Structure
from symmfd._derive import closed_forms, pieces, symmetry
from symmfd._derive.arrays.calls import Call, size_of
from symmfd._derive.arrays.rounding import has_creased_arrays
from symmfd._derive.arrays.splines import Spline
from symmfd._derive.curvature import is_never_positively_curved
from symmfd._derive.formulas import Formulas
from symmfd._derive.models.hyperspherical import unit_parameters
from symmfd._derive.proofs import has_creases, is_entire, may_jump
from symmfd._derive.size import parts, symbols_in

_MODEL = "The curvature is constant: this is {}."
_CLOSED_FORM = "Distances have a closed form, found from the metric."


def outline(formulas: Formulas) -> Outline:
    return Outline(
        integrand=formulas.integrand,
        ambient_dim=size_of(formulas.embedding),
        constraints=len(formulas.constraints),
        is_euclidean=bool(formulas.embedding)
        and formulas.form == {(k, k): 1 for k in range(len(formulas.embedding))}
        and not may_jump(formulas.embedding),
        is_constant=symmetry.is_constant(formulas),
        has_creases=has_creases(*formulas.geometry),
        has_corners=has_creases(*formulas.constraints),
        may_be_asymmetric=formulas.square is not None,
        may_be_undefined=not is_entire(formulas.embedding),
    )


def structure(formulas: Formulas) -> Structure:
    dim = formulas.definition.dim
    if "factors" in formulas.definition.keys:
        factors = pieces.declared_factors(formulas.definition)
        return Structure(["The space is a product: each factor is solved alone."], factors=factors)
    if formulas.has_arrays:
        is_unique = dim == 1 or symmetry.is_constant(formulas)
        return Structure(
            has_unique_geodesics=is_unique,
            has_creased_arrays=has_creased_arrays(formulas.geometry),
            is_terrain=_is_terrain(formulas),
        )
    model, consulted = closed_forms.constant_curvature(formulas), unit_parameters(formulas)
    facts: dict[str, Any] = closed_forms.facts_of(model) if model else {}
    facts |= {"has_unique_geodesics": dim == 1, "consulted": consulted}
    if model and not (symmetry.is_small(formulas) and symmetry.can_be_examined(formulas)):
        closed = [_CLOSED_FORM] * ("closed_form" in facts)
        return Structure([_MODEL.format(model.name), *closed], **facts)
    if not (symmetry.can_be_examined(formulas) or symmetry.is_constant(formulas)):
        return Structure(**facts)
    conserved = symmetry.conserved_coordinates(formulas)
    findings = _form_of_metric(formulas)
    metric = symmetry.reduced_metric(formulas)

    coordinates = set(formulas.coordinates)
    is_flat = not any(symbols_in(entry) & coordinates for entry in metric.values())
    if is_flat:
        findings.append("The metric is constant: the space is flat, and paths are straight.")
        facts["has_unique_geodesics"] = True
        if (distance := closed_forms.flat_distance(formulas, metric)) is not None:
            facts |= {"closed_form": formula_text(distance), "model": {"chart": "flat"}}
    elif model:
        findings.append(_MODEL.format(model.name))
    if "closed_form" in facts:
        findings.append(_CLOSED_FORM)
    elif len(groups := pieces.factor_coordinates(formulas)) > 1:
        listed = " x ".join(f"({_names(formulas, group)})" for group in groups)
        findings.append(f"The space is a product, {listed}: each factor is solved alone.")
        facts["factors"] = [Piece(g, pieces.factor(formulas, g), is_factor=True) for g in groups]
    if dim > 2 and not is_flat and symmetry.is_rotational(formulas):
        findings.append("Rotations keep the metric: each pair is solved in its own plane.")
        facts["plane"] = Piece([0, 1], pieces.factor(formulas, [0, 1]))

    if not facts["has_unique_geodesics"]:
        for index in conserved:
            name = _names(formulas, [index])
            findings.append(f"The metric does not depend on {name}: its momentum is conserved.")
        if is_never_positively_curved(formulas):
            findings.append("The curvature is never positive: geodesics are unique.")
            facts["has_unique_geodesics"] = True
    coupled = {index for i, j in metric if i != j for index in (i, j)}
    return Structure(findings, conserved=[i for i in conserved if i not in coupled], **facts)


def _is_terrain(formulas: Formulas) -> bool:
    plan, heights, facts = formulas.embedding[:2], formulas.embedding[2:], outline(formulas)
    calls = (part for part in parts(heights) if isinstance(part, Call))
    return (
        (plan == formulas.coordinates and facts.ambient_dim == 3 and facts.is_euclidean)
        and not (formulas.constraints or formulas.periods or facts.has_creases)
        and any(isinstance(call.operation, Spline) for call in calls)
    )


def _names(formulas: Formulas, indices: list[int]) -> str:
    return ", ".join(formulas.coordinates[index].name for index in indices)


def _form_of_metric(formulas: Formulas) -> list[str]:
    metric, dim = symmetry.reduced_metric(formulas), len(formulas.coordinates)
    if all(i == j for i, j in metric):
        form = "conformal" if dim > 1 and len(set(metric.values())) == 1 else "diagonal"
        return [f"The metric is {form}: kernels hold only its diagonal."]
    rank = sum(len(row) > 1 for row in formulas.jacobian)
    if 0 < rank < dim and all(k == m for k, m in formulas.form):
        return [f"The metric is diagonal plus rank {rank}: kernels never form its entries."]
    return []
