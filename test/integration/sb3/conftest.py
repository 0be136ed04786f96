import pytest
import torch

import rigline

torch.set_num_threads(1)


@pytest.fixture(scope="session")
def rig():
    with rigline.serve() as client:
        yield client
