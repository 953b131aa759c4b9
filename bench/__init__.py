"""Times jaxrl_cont beside its peers. `python -m bench --help` lists the suites, and `docs/speed.md` has the method."""
