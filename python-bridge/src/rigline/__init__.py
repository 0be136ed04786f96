"""Train a policy on environments that adapt to it."""

from rigline import _stored_names, spaces, wrappers
from rigline._client.client import Client
from rigline._client.connect import connect, serve
from rigline._client.curriculum import Curriculum
from rigline._client.demonstrations import Demonstration
from rigline._client.designers import LLMDesigner, SearchDesigner
from rigline._client.draws import Draw
from rigline._client.episodes import Episode, EpisodePolicy
from rigline._client.events import Event
from rigline._client.policies import LLMAgent, Model
from rigline._client.report import Candidate, Report
from rigline._client.results import CurriculumEvaluation, Evaluation, Follower, Lesson, ModelUsage
from rigline._client.round import Round
from rigline._connection.tls import TLS
from rigline._errors import FaultWarning, RiglineError
from rigline._experiments.types import (
    ExperimentResult,
    ExperimentRun,
    Trajectory,
    Trial,
    Update,
    UpdateRequest,
)
from rigline._ranges import Levels, Range
from rigline._stepping.env import Env
from rigline._stepping.vector_env import VectorEnv
from rigline._version import VERSION
from rigline.environment import Task

__version__ = VERSION
_stored_names.register()

__all__ = [
    "TLS",
    "Candidate",
    "Client",
    "Curriculum",
    "CurriculumEvaluation",
    "Demonstration",
    "Draw",
    "Env",
    "Episode",
    "EpisodePolicy",
    "Evaluation",
    "Event",
    "ExperimentResult",
    "ExperimentRun",
    "FaultWarning",
    "Follower",
    "LLMAgent",
    "LLMDesigner",
    "Lesson",
    "Levels",
    "Model",
    "ModelUsage",
    "Range",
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
