"""A model as one file of C, from CasADi's generator."""

import re

import casadi as ca

from nonholo.export.state_space import as_casadi
from nonholo.models.fitted import FittedModel

HEAD = """\
/* Equations of motion, learned by nonholo. Link with -lm.

   void {name}_rhs(const double* state, const double* u, double* rate) writes d(state)/dt.
   {name}_state_names and {name}_input_names give the order. Input k acts {name}_delays[k] seconds
   after it is sent, so pass the one that was sent that long ago. Angles are in radians.
   {casadi_name} is the same function in CasADi's convention. Its integers are casadi_int, which is
   long long, as casadi.external needs. For acados, compile with -Dcasadi_int=int. */
"""
TAIL = """
#ifdef __cplusplus
extern "C" {{
#endif
extern const int {name}_n_states, {name}_n_inputs;
const int {name}_n_states = {states}, {name}_n_inputs = {inputs};
const char* {name}_state_names[] = {{{state_names}0}};
const char* {name}_input_names[] = {{{input_names}0}};
double {name}_delays[] = {{{delays}0}};

void {name}_rhs(const double* state, const double* u, double* rate) {{
  const casadi_real* arguments[{arguments}];
  casadi_real* results[{results}];
  casadi_int whole[{whole}];
  casadi_real work[{work}];
  arguments[0] = state;
  arguments[1] = u;
  results[0] = rate;
  {casadi_name}(arguments, results, whole, work, 0);
}}
#ifdef __cplusplus
}}
#endif
"""


def as_c(model: FittedModel, stem: str) -> str:
    name = re.sub(r"^(?=[\d_]|$)", "model_", re.sub(r"\W", "_", stem, flags=re.ASCII))
    # Every symbol has the prefix, or two exports in one program would share their functions.
    # CasADi takes no name with two underscores in a row.
    casadi_name = re.sub("_+", "_", f"{name}_casadi")
    function, generator = as_casadi(model, casadi_name), ca.CodeGenerator(casadi_name)
    generator.add(function)
    tail = TAIL.format(
        name=name,
        casadi_name=casadi_name,
        states=len(model.state_names),
        inputs=len(model.inputs),
        state_names="".join(f"{_literal(x)}, " for x in model.state_names),
        input_names="".join(f"{_literal(x)}, " for x in model.inputs),
        delays="".join(f"{x!r}, " for x in model.delays),
        arguments=function.sz_arg(),
        results=function.sz_res(),
        whole=function.sz_iw() + 1,
        work=function.sz_w() + 1,
    )
    note = f"/* {model.friction_note} */\n" if model.friction_note else ""
    return HEAD.format(name=name, casadi_name=casadi_name) + note + str(generator.dump()) + tail


def _literal(text: str) -> str:
    """A user's name as a string, whatever it holds."""
    plain = r"[A-Za-z0-9_ .:-]"
    return (
        '"'
        + "".join(chr(x) if re.match(plain, chr(x)) else f"\\{x:03o}" for x in text.encode())
        + '"'
    )
