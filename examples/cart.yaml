# What is known of the cart of tracked_cart.py. Its marker is d ahead of the axle, and its centre
# of mass c ahead of the marker. The friction is left out, for the search to name.
lagrangian: >
  m/2*(x_dot**2 + y_dot**2) + (I + m*c**2)/2*heading_dot**2
  + m*c*(cos(heading)*y_dot - sin(heading)*x_dot)*heading_dot
  + m*a*(x + c*cos(heading))
constraints:
  - cos(heading)*y_dot - sin(heading)*x_dot - d*heading_dot
known: {m: 2.0}
bounds: {I: [0, null]}
rest: formula
