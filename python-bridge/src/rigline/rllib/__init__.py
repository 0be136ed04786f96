"""RLlib: an environment, a callback that ends epochs, and policies. Needs `rigline[rllib]`."""

from rigline._trainers.extras import needing

with needing("rllib"):
    from rigline.rllib._callback import curriculum_callback
    from rigline.rllib._env import register_env
    from rigline.rllib._export import export_onnx
    from rigline.rllib._policy import as_policy

__all__ = ["as_policy", "curriculum_callback", "export_onnx", "register_env"]
