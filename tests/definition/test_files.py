import random
from pathlib import Path

import pytest

import symmfd
from symmfd import DefinitionError
from symmfd._definition.catalogue import builtins

RING = """\
coordinates: [θ, φ]   # two angles (the first, then the second
parameters: {R: 3, r: 1e-1, on: 1}
definitions: {ring: R + r*cos(φ), unused: atan2(θ, φ)}
embedding: [ring*cos(θ), ring*sin(θ), on*r*sin(φ), 0*atan2(θ,
   φ)^2]
periodic: {θ: 2*pi, φ: 2*pi}
"""


@pytest.fixture
def load(tmp_path):
    def from_text(text, **parameters):
        path = tmp_path / "ring.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return symmfd.load(path, **parameters)

    return from_text


@pytest.mark.parametrize(
    "saved",
    [
        RING.encode(),
        RING.encode("utf-8-sig"),
        RING.encode("utf-16"),
        RING.replace("\n", "\r\n").encode(),
        RING.replace("   φ", "\tφ").encode(),
        ("---\n" + RING + "\n\n").encode(),
    ],
)
def test_a_file_means_the_same_however_it_was_saved(load, saved):
    ring = load(saved)
    assert (ring.name, ring.coordinates) == ("ring", ("θ", "φ"))
    assert ring.embed([0, 0]).tolist() == [3.1, 0, 0, 0]


def test_subscripts_and_commas_need_no_quotes_in_a_list(load):
    text = "coordinates: {x: 2}\nembedding: [x[0], x[1:], dot(x, x)]\ndomain: {x: [-.inf, 9]}"
    assert load(text).embed([1, 2]).tolist() == [1, 2, 5]


def test_parameters_and_definitions_can_be_given_other_values(load):
    assert load(RING, R=5).embed([0, 0])[0] == 5.1
    assert symmfd.load("monge_patch", height="x*y").embed([2, 3])[2] == 6
    with pytest.raises(DefinitionError, match=r"unknown parameter 'RR'\. Did you mean"):
        load(RING, RR=5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RING.replace("on*r*", "rr*"), r"ring.yaml:4: embedding\[2\]: unknown name 'rr'. Did you"),
        (RING.replace("R + r", "Q + r"), r"ring.yaml:3: definitions.ring: unknown name 'Q'"),
        (RING + "periodic: {}", "ring.yaml:7: periodic: this key is given twice"),
        (RING + "format: 3\nnovelty: 1", "ring.yaml:7: .*Upgrade symmfd"),
        (RING + "domian: {}", "unknown key. Did you mean 'domain'"),
        (RING + "metric: 1", "not both"),
        (RING + "domain: {z: [0, 1]}", "domain.z: not a coordinate"),
        (RING + "domain: {θ: [0, 1]}", "closer than the coordinate's period"),
        (RING + "sample: {θ: [1, 0]}", "must be below"),
        (RING + "ambient_metric: [1, 1]", "has 2 entries. It needs 4"),
        (RING + "ambient_metric: minkowsky", "Did you mean 'minkowski'"),
        (RING + "constraints: [θ + 1]", "expected an inequality"),
        (RING + "distance: θ", "unknown name 'θ'"),
        (RING.replace("{R: 3", "{θ: 3"), "declared twice"),
        ("coordinates: [x, y]\nmetric: [[1, x], [y, 1]]", "must be symmetric"),
        ("coordinates: [x, y]\nembedding: [x]", "degenerate"),
        ("coordinates: x, y\nmetric: 1", "not a name"),
        ("coordinates: [x\nmetric: 1", "ring.yaml:2: not valid YAML"),
        ("", "expected keys"),
        ("#" * 2_000_000, "limit of 1 MiB"),
        ("metric: " + "[" * 2000 + "]" * 2000, "levels of nesting"),
        ("metric: &m [*m]", "aliases expand"),
        (
            "a0: &a0 [x]\n"
            + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 20}]\n" for i in range(8)),
            "aliases expand",
        ),
    ],
    ids=lambda text: text[-24:].encode("ascii", "ignore").decode(),
)
def test_a_faulty_file_is_refused_with_its_place_and_cause(load, text, message):
    with pytest.raises(DefinitionError, match=message):
        load(text)


def test_a_yaml_tag_runs_nothing(load, tmp_path):
    ran = tmp_path / "ran"
    with pytest.raises(DefinitionError):
        load(f"coordinates: [x]\nmetric: !!python/object/apply:os.mkdir ['{ran}']")
    assert not ran.exists()


def test_an_unknown_manifold_gets_a_suggestion():
    with pytest.raises(DefinitionError, match="Did you mean 'helicoid'"):
        symmfd.load("helicod")


def test_a_damaged_file_either_loads_or_gives_a_definition_error(
    load, tmp_path, monkeypatch, sweep
):
    monkeypatch.setenv("SYMMFD_CACHE", str(tmp_path))
    folder = Path(__file__).parents[2] / "manifolds"
    texts = [(folder / f"{name}.yaml").read_bytes() for name in builtins()]
    pieces = [bytes([byte]) for byte in b"[]{}:,-&*!?|>#'\"\n \t0\xff\0"] + [
        b"",
        b"[]",
        b"{}",
        b"- ",
    ]
    generator, refused = random.Random(0), 0
    tries = 300 * sweep
    for _ in range(tries):
        text = generator.choice(texts)
        for _ in range(generator.randint(1, 3)):
            at = generator.randrange(len(text))
            text = text[:at] + generator.choice(pieces) + text[at + generator.randrange(8) :]
        try:
            assert load(text).dim > 0
        except symmfd.InputError as error:
            assert "ring.yaml" in str(error) and "\n" not in str(error), text
            refused += 1
    assert tries / 2 < refused < tries
