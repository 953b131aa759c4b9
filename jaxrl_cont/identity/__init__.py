"""When two things are the same experiment: when their settings, code, constants and JAX settings all are.

Compiled programs, checkpoints, policies, `concat` and `load` all ask here. What cannot be identified is never reused.
"""

from jaxrl_cont.identity.experiments import Identity, identify, installation, is_built_in, policy_code, task_code
from jaxrl_cont.identity.jax_settings import JaxSettings
from jaxrl_cont.identity.traces import Fingerprint, fingerprint

__all__ = [
    "Fingerprint",
    "Identity",
    "JaxSettings",
    "fingerprint",
    "identify",
    "installation",
    "is_built_in",
    "policy_code",
    "task_code",
]
