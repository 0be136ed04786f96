"""A curriculum as the verifiers taskset `rigline-verifiers`.

It is a package of its own because verifiers imports a taskset's id as a top-level module.
"""

from rigline._trainers.extras import needing

with needing("verifiers"):
    from rigline_verifiers._harness import ChatHarness
    from rigline_verifiers._taskset import CurriculumConfig, CurriculumEnv, CurriculumTaskset

__all__ = ["ChatHarness", "CurriculumConfig", "CurriculumEnv", "CurriculumTaskset"]
