"""GRPO on a tiny language model, through Rigline and under the usual controls.

docs/results.md has the method.
"""
