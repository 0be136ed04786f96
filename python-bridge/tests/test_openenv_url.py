"""Finding the OpenEnv endpoint from Python."""

import json
from base64 import b64encode
from http.client import HTTPConnection
from urllib.parse import urlsplit

from envs import Corridor
from support import public_server, refused

import rigline


def get(url, with_password=True):
    parts = urlsplit(url)
    login = b64encode(f"{parts.username}:{parts.password}".encode()).decode()
    connection = HTTPConnection(parts.hostname, parts.port, timeout=30)
    headers = {"Authorization": f"Basic {login}"} if with_password else {}
    connection.request("GET", parts.path, headers=headers)
    response = connection.getresponse()
    answer = response.status, json.load(response)
    connection.close()
    return answer


def test_a_private_endpoint_serves_only_those_who_have_its_url():
    with rigline.serve(openenv=True) as rig:
        url = rig.openenv_url(rig.curriculum("a/b ü", Corridor))
        status, metadata = get(f"{url}/metadata")
        assert (status, metadata["name"]) == (200, "a/b ü")
        assert get(f"{url}/metadata", with_password=False)[0] == 401
        with refused("invalid_argument", "make a curriculum"):
            rig.openenv_url(Corridor)


def test_a_shared_endpoints_url_holds_the_clients_token(tmp_path):
    (tmp_path / "token").write_text("p@ss/w:rd%41")
    flags = ["--openenv", "127.0.0.1:0", "--token-file", tmp_path / "token"]
    with public_server(*flags) as address, rigline.connect(address, "p@ss/w:rd%41") as rig:
        assert get(f"{rig.openenv_url('game24')}/schema")[0] == 200


def test_a_server_without_the_endpoint_says_how_to_get_it(rig):
    with refused("unavailable", r"openenv=True"):
        rig.openenv_url("game24")
    with refused("invalid_argument", "True or an address"):
        rigline.serve(openenv=8000)
