"""A formula's text: what it means, and what is refused."""

import math

import numpy as np
import pytest
import sympy as sp
import torch
from sympy.physics.mechanics import dynamicsymbols

import nonholo
from nonholo.components.component import Names
from nonholo.components.naming import mistaken_for, variables_of
from nonholo.components.statement import Statement
from nonholo.equations.as_sympy import as_sympy
from nonholo.equations.evaluator import Evaluator
from nonholo.equations.parsing import parsed
from nonholo.equations.symbols import symbolic, variables
from nonholo.equations.writing import Writer
from nonholo.settings import PhysicsSettings

X = 0.37
MEANINGS = {
    "-q0**2": -(X**2),
    "2^3^q0": 2 ** (3**X),
    "2*q0^2": 2 * X**2,
    "1/2/q0": 0.5 / X,
    "q0 − 1 - -2·q0": X - 1 + 2 * X,
    "q0**-2 + 1e-3 + .5 + 2.": X**-2 + 2.501,
    "exp(-(q0 - 1)**2/0.08)\n + pi": math.exp(-((X - 1) ** 2) / 0.08) + math.pi,
    "max(q0, 1) + min(q0, 1)**2 + sign(-q0)*Abs(q0 - 2)": 1 + X**2 - (2 - X),
    "sqrt(q0)*ln(q0)/arctan(q0)": math.sqrt(X) * math.log(X) / math.atan(X),
    "asin(q0) + acos(q0)*tan(q0) + cosh(q0)*sinh(q0)*tanh(q0)": math.asin(X)
    + math.acos(X) * math.tan(X)
    + math.sinh(X) ** 2,
}


def evaluator_of(text):
    return Evaluator.of([variables("q", 1)], symbolic(parsed(text)))


@pytest.mark.parametrize(("text", "value"), MEANINGS.items())
def test_text_means_what_it_says_in_numpy_and_torch_and_when_written_again(text, value):
    function, x = evaluator_of(text), torch.tensor([X], dtype=torch.float64, requires_grad=True)
    assert function(np.array([X])).item() == pytest.approx(value)
    assert function(x).item() == pytest.approx(value) and torch.autograd.gradcheck(function, x)
    assert evaluator_of(Writer(exact=True)(parsed(text)))(np.array([X])).item() == pytest.approx(
        value
    )
    assert float(as_sympy(parsed(text), {}).subs("q0", X)) == pytest.approx(value)


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("m*sni(x)", r"character 3: 'sni' is no function.*Did you mean 'sin'"),
        ("2 x", "character 3: got 'x', expected an operator"),
        ("m*(x + 1", "got the end, expected '\\)'"),
        ("x_dot = y_dot", "Write one side alone"),
        ("9,81*x", "Decimals take a point"),
        ("np.sin(x)", "without its module"),
        ("__import__('os').getcwd()", "is no function"),
        ("x²", "character 1"),
        ("", "got the end"),
        ("x/0", "no finite, real number"),
        ("sqrt(-1)*x", "no finite, real number"),
        ("1e999*x", "no finite, real number"),
        ("9**9**9**9", "expected at most 12"),
        ("exp(exp(exp(exp(9))))", "no finite, real number"),
        ("(" * 200 + "x" + ")" * 200, "nested over 40 deep"),
        ("-" * 5000 + "x", "nested over 40 deep"),
        ("x+" * 500_000 + "x", "expected at most 1,000,000"),
    ],
    ids=lambda x: x[:20],
)
def test_a_fault_in_the_text_gets_its_place_and_a_remedy(text, phrase):
    with pytest.raises(nonholo.InputError, match=phrase):
        nonholo.Physics(lagrangian=text)


def test_nested_functions_stay_as_small_as_their_text():
    for text in ("tanh(" * 25 + "q0" + ")" * 25, "max(" * 25 + "q0" + ", 0.1)" * 25):
        assert len([*parsed(text).walk()]) <= 51 and evaluator_of(text)(np.array([X])) > 0


def test_a_sum_of_many_thousand_terms_parses():
    text = " - ".join(f"{k}*sin({k}*q0)" for k in range(1, 8000))
    true = 2 * np.sin(X) - sum(k * np.sin(k * X) for k in range(1, 8000))
    assert len(text) > 100_000 and evaluator_of(text)(np.array([X])).item() == pytest.approx(true)


def test_words_of_python_and_sympy_are_plain_names():
    names = ["lambda", "I", "E", "S", "N", "gamma", "beta", "in", "θ0"]
    assert as_sympy(parsed("*".join(names)), {}) == sp.Mul(*map(sp.Symbol, names))


VARIABLES = variables_of(Names(("x", "heading", "tilt", "theta1", "vicon y"), inputs=("volts",)))


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        *(
            (x, "x_dot")
            for x in ("x_dt", "xdot", "dx", "x_ddot", "X_dot", "xd", "vx", "x_do", "x_dto")
        ),
        *((x, "heading") for x in ("headng", "Heading", "haeding")),
        ("heding_dot", "heading_dot"),
        ("theta2", "theta1"),
        ("theta_1", "theta1"),
        ("tlit", "tilt"),
        ("tily", "tilt"),
        ("volt", "volts"),
        ("vicony", "vicon_y"),
        *((x, None) for x in ("x0", "k_x", "kx", "tilt0", "b_tilt", "I_heading", "m1", "d", "v0")),
    ],
)
def test_a_near_miss_of_a_variable_is_no_coefficient(name, meant):
    assert mistaken_for(name, VARIABLES) == meant


SPRING = "m/2*(x_dot**2 + y_dot**2) - k*x**2"


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ({"lagrangian": "m*x_dt**2"}, "character 3: .*Did you mean 'x_dot'"),
        ({"lagrangian": f"{SPRING} + sin(t)*x"}, "cannot depend on time"),
        ({"lagrangian": f"{SPRING} + push*x"}, "'push' is an input"),
        ({"lagrangian": "sqrt(1 - x_dot**2)"}, "not quadratic"),
        ({"lagrangian": "x_dot**2", "constraints": []}, "no kinetic energy for y"),
        ({"constraints": ["x - y"]}, "time derivative"),
        ({"constraints": ["x_dot", "y_dot"]}, "fewer than the 2"),
        ({"forces": {"xx": "push"}}, "Did you mean 'x'"),
        ({"lagrangian": SPRING, "known": {"mm": 1}}, "Did you mean 'm'"),
        ({"lagrangian": SPRING, "known": {"x": 1}}, "is a variable"),
        ({"lagrangian": SPRING, "known": {"m": math.nan}}, "finite"),
        ({"lagrangian": SPRING, "bounds": {"m": (1, 0)}}, "lower first"),
        ({"lagrangian": SPRING, "bounds": {"m": (0, 1)}, "guess": {"m": 2}}, "outside its bounds"),
        ({"rest": "net"}, "'network'"),
    ],
)
def test_a_statement_that_cannot_be_meant_is_refused(arguments, phrase):
    with pytest.raises(nonholo.InputError, match=phrase):
        Statement.of(nonholo.Physics(**arguments).settings(), Names(("x", "y"), (), ("push",)))


def test_a_guess_declares_a_coefficient_that_looks_like_a_typo():
    physics = nonholo.Physics("xd*x_dot**2", guess={"xd": 1})
    assert Statement.of(physics.settings(), Names(("x",))).unknowns == ("xd",)


def test_sympy_expressions_say_the_same_as_text():
    (x, rate), (m, inertia) = (dynamicsymbols("x", k) for k in range(2)), sp.symbols("m I")
    physics = nonholo.Physics(
        (m + inertia) / 2 * rate**2 - sp.exp(1) * x,
        forces={x: -sp.Abs(rate) * rate},
        known={m: sp.Rational(1, 2)},
    ).settings()
    text = as_sympy(parsed("(m + I)/2*x_dot**2 - 2.718281828459045*x"), {})
    assert sp.expand(as_sympy(parsed(physics.lagrangian), {}) - text) == 0
    assert (physics.forces, physics.known) == ({"x": "-x_dot(t)*Abs(x_dot(t))"}, {"m": 0.5})


def test_a_function_prints_with_its_constants_and_brackets():
    write = Writer({"q0": "a", "q1": "b"})
    assert write(parsed("exp(-(q0 - 0.6)**2/0.08)")) == "exp(− 12.5 (a − 0.6)^2)"
    assert write(parsed("2*q0/(q0 + q1)")) == "2 a/(a + b)"


FILE = "lagrangian: >\n  m/2*x_dot**2\n  - k*θ\nknown: {m: 1e-3}\nbounds: {k: [0, None]}\nforces:\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_reads_alike_however_it_is_saved(tmp_path, encoding, newline):
    (file := tmp_path / "physics.yaml").write_text(FILE, encoding, newline=newline)
    own = PhysicsSettings.read(file)
    assert own.lagrangian.strip() == "m/2*x_dot**2 - k*θ"
    assert (own.known, own.bounds, own.forces) == ({"m": 1e-3}, {"k": (0, None)}, {})


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("lagrangain: x", "Did you mean 'lagrangian'"),
        ("known: {m: 1}\nknown: {k: 2}", "duplicate key"),
        ("known: {m: 9,81}", "known"),
        ("known: {m: yes}", "known.m"),
        ("", "states nothing"),
        ("lagrangian: !!python/object/apply:os.getcwd []", "Cannot read"),
        ("bounds: {k: (0, None)}", r"\[0, null\]"),
    ],
)
def test_a_wrong_file_is_refused(tmp_path, text, phrase):
    (file := tmp_path / "physics.yaml").write_text(text)
    with pytest.raises(nonholo.InputError, match=phrase):
        PhysicsSettings.read(file)
