import json

from symmfd._definition.catalogue import builtins

PLANE = "coordinates: [x, y]\nmetric: [1, 4]\ndistance: sqrt((a_x-b_x)^2 + {}*(a_y-b_y)^2)\n"


def test_list_has_a_line_for_each_built_in(cli):
    assert [line.split()[0] for line in cli("list").out.splitlines()] == list(builtins())
    torus = next(
        entry for entry in cli("list --json").json["manifolds"] if entry["name"] == "torus"
    )
    assert torus["coordinates"] == ["u", "v"]


def test_show_prints_formulas_as_text_or_latex_or_source(cli):
    assert "cos(v)" in cli("show helicoid").out
    assert r"\cos" in cli("show helicoid --latex").out
    source = cli("show helicoid --code").out
    assert "def " in source
    compile(source, "generated", "exec")


def test_check_passes_a_right_closed_form_and_fails_a_wrong_one(cli):
    assert cli("check m.yaml --json", m_yaml=PLANE.format(4)).json["passed"] is True
    wrong = cli("check m.yaml", m_yaml=PLANE.format(2))
    assert wrong.status == 1
    assert "FAILED" in wrong.out
    assert json.loads(cli("check m.yaml --json").out)["passed"] is False


def test_a_formula_with_code_in_it_is_refused_with_its_line(cli):
    text = "coordinates: [x]\nembedding: ['__import__(\"os\")']\n"
    assert "m.yaml:2" in cli("show m.yaml", m_yaml=text).refusal


def test_show_prints_a_numpy_module_that_stands_alone(cli):
    source, namespace = cli("show helicoid --code --numpy").out, {}
    assert "import symmfd" not in source and "from symmfd" not in source
    exec(source, namespace)
    assert namespace["metric"]([2.0, 1.0]).round(12).tolist() == [[1, 0], [0, 5]]


def test_show_prints_the_kernel_of_a_derived_closed_form(cli):
    source = cli("show m.yaml --code", m_yaml="coordinates: [x, y]\nmetric: [1, 4]\n").out
    assert "distance:" in source and "energy:" not in source


def test_an_array_formula_is_shown_as_it_was_written(cli):
    assert "interpolate(heights, x/spacing[0], y/spacing[1])" in cli("show terrain").out
    assert r"\texttt{expm(smat(x))}" in cli("show spd --latex").out
