"""Word errors, their uncertainty, and the tables and report made from them."""
