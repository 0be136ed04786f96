import pytest

import rigline


@pytest.fixture(scope="module")
def rig():
    with rigline.serve() as client:
        yield client
