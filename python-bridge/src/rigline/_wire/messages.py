"""Message classes, built from descriptors at run time.

Generated modules only load on some protobuf versions, and share one global pool
with every other library. Descriptors in a private pool have neither problem.
Their types come from stubs that scripts/python-stubs.mjs generates.
"""

from __future__ import annotations

from importlib import resources
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper

__all__ = ["pb", "services", "worker_pb"]

_data = resources.files("rigline._wire").joinpath("descriptors.binpb").read_bytes()
_pool: Any = descriptor_pool.DescriptorPool()
_files = [
    _pool.AddSerializedFile(file.SerializeToString())
    for file in descriptor_pb2.FileDescriptorSet.FromString(_data).file
]


def _classes(package: str) -> SimpleNamespace:
    # All at once, and kept: protobuf 4 crashes on a class that has been garbage collected.
    classes: dict[str, Any] = {}
    for file in (file for file in _files if file.package == package):
        for name, descriptor in file.message_types_by_name.items():
            classes[name] = message_factory.GetMessageClass(descriptor)
        for name, descriptor in file.enum_types_by_name.items():
            classes[name] = EnumTypeWrapper(descriptor)
    return SimpleNamespace(**classes)


services = [service for file in _files for service in file.services_by_name.values()]

if TYPE_CHECKING:
    import rigline_v1 as pb
    import rigline_worker_v1 as worker_pb
else:
    pb = _classes("rigline.v1")
    worker_pb = _classes("rigline.worker.v1")
