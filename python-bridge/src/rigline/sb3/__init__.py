"""Stable-Baselines3 on served environments. Needs the extra `rigline[sb3]`."""

from rigline._trainers.extras import needing

with needing("sb3"):
    from rigline.sb3._callback import CurriculumCallback
    from rigline.sb3._export import export_onnx
    from rigline.sb3._imitation import imitate
    from rigline.sb3._vec_env import VecEnv

__all__ = ["CurriculumCallback", "VecEnv", "export_onnx", "imitate"]
