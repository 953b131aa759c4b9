import ast
import importlib.util

from tests.processes import ROOT, python

# Each layer imports only from itself and from those before it.
LAYERS = [
    *("core", "linear", "envs", "bases", "rewards", "agents", "experiment", "records", "evaluate", "iteration", "loop"),
    *(
        "identity",
        "interop",
        "serialize",
        "conformance",
        "engine",
        "results",
        "sweeping",
        "backtesting",
        "presets",
        "reports",
    ),
    "cli",
]


def imported_layers(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                package, *rest = f"{getattr(node, 'module', '')}.{alias.name}".strip(".").split(".")
                if package == "jaxrl_cont" and importlib.util.find_spec(f"jaxrl_cont.{rest[0]}"):
                    yield rest[0]


def test_imports_run_one_way():
    package = ROOT / "jaxrl_cont"
    for file in set(package.rglob("*.py")) - {package / "__init__.py"}:
        layer, used = file.relative_to(package).parts[0].removesuffix(".py"), set(imported_layers(file))
        assert used <= set(LAYERS[: LAYERS.index(layer) + 1]), file
        assert layer != "engine" or not used & {"envs", "bases", "agents"}, file


def test_importing_changes_no_setting_and_starts_no_backend():
    script = """
import jax
from jax._src import xla_bridge
before = dict(jax.config.values)
from jaxrl_cont import *
print([name for name in before if before[name] != jax.config.values[name]], xla_bridge.backends_are_initialized())
"""
    assert python("-c", script) == "[] False\n"
