"""Which constraints, terms and symmetries there are."""
