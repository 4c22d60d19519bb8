"""What writes equations: library terms, stated text, actuators and vehicles."""
