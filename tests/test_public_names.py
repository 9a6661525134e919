"""What is pinned here is released. It may grow, and nothing may leave it."""

import inspect
from pathlib import Path

import pytest

import symmfd
import symmfd.testing

OPTIONS = "method rtol n_jobs errors time_limit method_options"
SIGNATURES = {
    "load": "name_or_path backend parameters",
    "Manifold": "coordinates embedding backend keys",
    "Manifold.contains": "self b",
    "Manifold.embed": "self b",
    "Manifold.locate": "self s",
    "Manifold.jacobian": "self b",
    "Manifold.metric": "self b",
    "Manifold.curvature": "self b",
    "Manifold.distance": f"self a b {OPTIONS}",
    "Manifold.geodesic": f"self a b {OPTIONS}",
    "Manifold.pairwise": f"self X Y out {OPTIONS}",
    "Manifold.nearest": "self X queries k method rtol n_jobs",
    "Manifold.within": "self X queries radius method rtol n_jobs",
    "Manifold.exp": "self b v",
    "Manifold.log": "self a b n_jobs",
    "Manifold.transport": "self a b v n_jobs",
    "Manifold.mean": "self X weights n_jobs",
    "Manifold.sample": "self n random_state",
    "Manifold.check": "self",
    "Geodesic.path": "self t",
}


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def test_the_package_offers_exactly_these_names():
    names = """DefinitionError Geodesic InputError KMeans KNeighborsClassifier LMNN MDS MMC Manifold
        SolverError Status SymmfdError SymmfdWarning generalization_bound graph_dissimilarity load
        DensityMetric KNeighborsRegressor NCA NearestCentroid TangentSpace
        load_model product read_graph save_model"""
    assert public(symmfd) == set(symmfd.__all__) == set(names.split())
    assert all(callable(getattr(symmfd, name)) for name in symmfd.__all__)


def test_a_manifold_and_its_records_offer_exactly_these_members():
    manifold = symmfd.load("euclidean")
    methods = {name.split(".")[1] for name in SIGNATURES if name.startswith("Manifold.")}
    attributes = "name description dim coordinates ambient_coordinates parameters backend symbolic"
    assert public(manifold) == methods | {*attributes.split(), "lambdified", "with_parameters"}
    formulas = """coordinates velocities accelerations parameters embedding jacobian metric
        christoffel arc_length euler_lagrange scalar_curvature"""
    assert public(manifold.symbolic) == set(formulas.split())
    geodesic = manifold.geodesic([0, 0], [1, 1])
    assert public(geodesic) == {
        "length",
        "error",
        "status",
        "ok",
        "path",
        "gradient",
        "parameter_gradient",
    }
    statuses = {"OK": 0, "IMPRECISE": 1, "UNSEARCHED": 2, "FAILED": 3, "NO_PATH": 4}
    assert {status.name: status.value for status in symmfd.Status} == statuses


def test_the_testing_module_offers_exactly_these_names():
    checks = """closed_form exp_undoes_log manifold mean_is_midpoint symmetry zero_diagonal
        transport_keeps_lengths triangle_inequality"""
    expected = {"points", "surfaces", "vectors", *(f"check_{name}" for name in checks.split())}
    assert set(symmfd.testing.__all__) == expected | {"KnownSpace", "known_space"}


@pytest.mark.parametrize("name", SIGNATURES)
def test_arguments_keep_their_names_and_order(name):
    function = symmfd
    for part in name.split("."):
        function = getattr(function, part)
    assert list(inspect.signature(function).parameters) == SIGNATURES[name].split()


def test_errors_share_a_base_and_those_about_input_are_value_errors():
    assert issubclass(symmfd.SolverError, symmfd.SymmfdError)
    assert issubclass(symmfd.DefinitionError, symmfd.InputError)
    assert {symmfd.SymmfdError, ValueError} <= set(symmfd.InputError.__mro__)


def test_a_manifold_file_of_format_1_opens_whole():
    tube = symmfd.load(Path(__file__).parent / "fixtures" / "manifold_format_1.yaml")
    assert (tube.name, tube.coordinates) == ("tube", ("theta", "h0"))
    assert tube.parameters == {"radius": 2, "heights": 1}
    assert tube.distance([0, 0], [1.5, 2]) == pytest.approx(5, rel=1e-14)
    assert tube.contains([[0, 3], [0, 4.5], [0, -2]]).tolist() == [True, False, False]
    assert {finding.name for finding in tube.check() if finding.passed} >= {"inverse", "distance"}
