"""The papers' tables, figures and claims, computed from results."""
