import pytest

from tests.support.scene import Scene


@pytest.fixture
def scene(tmp_path, redis_server):
    with Scene(tmp_path, redis_server.url) as scene:
        yield scene
