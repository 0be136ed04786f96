"""Exports a PyTorch module as a policy that the server runs. Needs the extra `rigline[torch]`."""

from rigline._trainers.extras import needing

with needing("torch"):
    from rigline.torch._export import export_onnx

__all__ = ["export_onnx"]
