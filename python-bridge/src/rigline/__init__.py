"""Train a policy on environments that adapt to it."""

from rigline import spaces, wrappers
from rigline._client import Client, connect, serve
from rigline._curriculum import Curriculum
from rigline._demonstrations import Demonstration
from rigline._designer import LLMDesigner, SearchDesigner
from rigline._env import Env
from rigline._errors import FaultWarning, RiglineError
from rigline._events import Event
from rigline._experiment_types import (
    ExperimentResult,
    ExperimentRun,
    Trajectory,
    Trial,
    Update,
    UpdateRequest,
)
from rigline._followers import Follower
from rigline._llm import LLMAgent
from rigline._model import Model
from rigline._report import Candidate, Report
from rigline._results import CurriculumEvaluation, Evaluation, Lesson, ModelUsage, Task
from rigline._round import Round
from rigline._tls import TLS
from rigline._vector_env import VectorEnv
from rigline._version import VERSION

__version__ = VERSION

__all__ = [
    "TLS",
    "Candidate",
    "Client",
    "Curriculum",
    "CurriculumEvaluation",
    "Demonstration",
    "Env",
    "Evaluation",
    "Event",
    "ExperimentResult",
    "ExperimentRun",
    "FaultWarning",
    "Follower",
    "LLMAgent",
    "LLMDesigner",
    "Lesson",
    "Model",
    "ModelUsage",
    "Report",
    "RiglineError",
    "Round",
    "SearchDesigner",
    "Task",
    "Trajectory",
    "Trial",
    "Update",
    "UpdateRequest",
    "VectorEnv",
    "connect",
    "serve",
    "spaces",
    "wrappers",
]
