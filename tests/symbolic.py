"""The systems derived afresh, from Lagrangians and the geometry of rolling, by SymPy."""

import numpy as np
import sympy as sp
from sympy.physics.mechanics import LagrangesMethod, ReferenceFrame, dynamicsymbols

TIME = dynamicsymbols._t


class Derivation:
    """Lagrange-d'Alembert through SymPy's own `LagrangesMethod`."""

    def __init__(self, q, lagrangian, slips):
        qdot = [x.diff(TIME) for x in q]
        method = LagrangesMethod(lagrangian, q, nonhol_coneqs=slips or None)
        method.form_lagranges_equations()
        n = self.n = len(q)
        momenta = sp.Matrix([lagrangian]).jacobian(qdot).T
        parts = [
            method.mass_matrix_full[n:, n:],
            method.forcing_full[n:, :],
            momenta,
            sp.Matrix([lagrangian]).jacobian(q).T,
            sp.Matrix([(momenta.T * sp.Matrix(qdot))[0] - lagrangian]),
            sp.Matrix(slips or [0]),
        ]
        self._evaluate = sp.lambdify([q, qdot], parts, cse=True)

    def at(self, q, qdot):
        system, forcing, p, free_force, energy, slip = self._evaluate(q, qdot)
        solution = np.linalg.solve(system, forcing)[:, 0]
        force = -system[: self.n, self.n :] @ solution[self.n :]
        return {
            "p": p[:, 0],
            "pdot": free_force[:, 0] + force,
            "qddot": solution[: self.n],
            "force": force,
            "energy": energy[0, 0],
            "slip": slip[:, 0],
        }


def particle(mass, gravity):
    q = x, y, z = dynamicsymbols("x y z")
    kinetic = mass * sum(c.diff(TIME) ** 2 for c in q) / 2
    return Derivation(q, kinetic - mass * gravity * z, [z.diff(TIME) - y * x.diff(TIME)])


def disk(mass, radius, inertia, gravity):
    q = x, y, lean, heading, roll = dynamicsymbols("x y theta psi phi")
    ground = ReferenceFrame("N")
    turned = ground.orientnew("T", "Axis", (heading, ground.z))
    leaning = turned.orientnew("L", "Axis", (-lean, turned.y))
    body = leaning.orientnew("B", "Axis", (-roll, leaning.x))
    spin = body.ang_vel_in(ground)
    centre = x * ground.x + y * ground.y + radius * sp.cos(lean) * ground.z
    velocity = centre.dt(ground)
    rotation = spin.dot(leaning.x) ** 2 + (spin.dot(leaning.y) ** 2 + spin.dot(leaning.z) ** 2) / 2
    kinetic = mass * velocity.dot(velocity) / 2 + inertia * rotation / 2
    contact = velocity + spin.cross(-radius * leaning.z)
    slips = [contact.dot(ground.x), contact.dot(ground.y)]
    return Derivation(q, kinetic - mass * gravity * radius * sp.cos(lean), slips)


def ball(mass, radius, inertia, table_rate, unit_quaternion):
    x, y, *e = q = dynamicsymbols("x y e0:4")
    rates = [c.diff(TIME) for c in e]
    spin = 2 * sp.Quaternion(*rates) * sp.Quaternion(e[0], -e[1], -e[2], -e[3])
    kinetic = mass * (x.diff(TIME) ** 2 + y.diff(TIME) ** 2) / 2
    kinetic += 2 * inertia * sum(rate**2 for rate in rates)
    slips = [
        x.diff(TIME) - radius * spin.c + table_rate * y,
        y.diff(TIME) + radius * spin.b - table_rate * x,
    ]
    return Derivation(q, kinetic, slips + ([spin.a] if unit_quaternion else []))


def trailers(trailers, mass, inertia, length, stiffness):
    x, y, heading, *bends = q = dynamicsymbols(f"x y heading bend1:{trailers + 1}")
    lagrangian, slips = -stiffness * sum(bend**2 for bend in bends) / 2, []
    for bend in [None, *bends]:
        if bend is not None:
            heading += bend
            x, y = x - length * sp.cos(heading), y - length * sp.sin(heading)
        lagrangian += mass * (x.diff(TIME) ** 2 + y.diff(TIME) ** 2) / 2
        lagrangian += inertia * heading.diff(TIME) ** 2 / 2
        slips.append(y.diff(TIME) * sp.cos(heading) - x.diff(TIME) * sp.sin(heading))
    return Derivation(q, lagrangian, slips)
