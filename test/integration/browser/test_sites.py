"""Tasks on sites, which here are small pages on loopback. WebArena's own sites are not run."""

import threading
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from model_mock import mock_model
from players import Page

import rigline

QUICK = {"settle_seconds": 0.2}


@contextmanager
def site(elsewhere=""):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.paths.append(self.path)
            self.send_response(302 if self.path == "/away" else 200)
            self.send_header("location", elsewhere)
            self.send_header("content-type", "text/html")
            self.end_headers()
            links = {"Next": "/next", "Out": elsewhere, "File": Path(__file__).as_uri()}
            page = "".join(f'<p><a href="{url}">{name}</a>' for name, url in links.items())
            self.wfile.write(f"<h1>At {self.path}</h1>{page}<p>Zip code: 15213".encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def follow(env, observation, link):
    return env.step(Page(observation["text"]).click("link", link))


def test_a_browser_reaches_only_the_allowed_sites_and_no_file(rig):
    with site() as other, site(other.url) as home:
        kwargs = {**QUICK, "task_kwargs": {"start_url": home.url, "goal": "Look around."}}
        with rig.make("browser:openended", env_kwargs=kwargs) as env:
            first, _ = env.reset(seed=0)
            assert "At /next" in follow(env, first, "Next")[0]["text"]
            assert "Tab 1 (this one)" in env.step("new_tab()")[0]["text"]
            assert "Tab 0 (this one)" in env.step("tab_focus(0)")[0]["text"]
            assert "Tab 0 (this one): '' about:blank" in env.step("tab_close()")[0]["text"]
            assert "At /two" in env.step(f"goto('{home.url}/two')")[0]["text"]
            file = Path(__file__).as_uri()
            for url in (other.url, file, f"view-source:{file}", "javascript:void 0"):
                assert "is not on one of" in env.step(f"goto({url!r})")[0]["text"]
            assert "this site is blocked" in env.step(f"goto('{home.url}/away')")[0]["text"]
            for link in ("Out", "File"):
                assert "import" not in follow(env, env.reset(seed=0)[0], link)[0]["text"]
        assert other.paths == []
        with rig.make(
            "browser:openended", env_kwargs={**kwargs, "allow_sites": [other.url]}
        ) as env:
            follow(env, env.reset(seed=0)[0], "Out")
        assert "/" in other.paths


def check_tasks(rig, judged):
    tasks = {task.id: task.attributes for task in rig.tasks("browser:webarena", env_kwargs=judged)}
    assert Counter(each["split"] for each in tasks.values()) == {"train": 431, "test": 381}
    assert tasks["8"] == {"split": "test", "sites": "map", "judged": True, "replays": False}
    assert sum(each["sites"] == "gitlab reddit" for each in tasks.values()) == 18
    assert len(rig.tasks("browser:webarena")) == 812 - 118
    with pytest.raises(rigline.RiglineError, match="A model must judge"):
        rig.make("browser:webarena.8")


def check_judge(env, judge):
    judge.say = lambda _: "Correct."
    env.reset(options={"task": "16"})
    assert env.step("go_back()")[1:3] == (0, False) and judge.requests == []
    _, reward, _, _, info = env.step("send_msg_to_user('A while.')")
    assert (reward, info["rigline"]["success"]) == (1, True) and "16min" not in str(info)
    driving, walking = (request["messages"][-1]["content"] for request in judge.requests)
    assert "reference answer: driving: 2min" in driving and "student answer: a while." in walking
    # This task cannot be done, so the judge compares the reasons.
    judge.say = lambda _: "Different."
    env.reset(options={"task": "101"})
    _, reward, _, _, info = env.step("send_msg_to_user('It is closed.')")
    assert (reward, info["rigline"]["success"]) == (0, False)
    assert "reported unachievable reason: it is closed." in str(judge.requests[2])


def test_webarenas_own_task_and_check_run_on_a_stand_in_for_its_map(rig, monkeypatch, tmp_path):
    # Its package would download this tokenizer, which an exact match does not use.
    (tmp_path / "tokenizers" / "punkt_tab").mkdir(parents=True)
    monkeypatch.setenv("NLTK_DATA", str(tmp_path))
    with pytest.raises(rigline.RiglineError, match="Set WA_SHOPPING, "):
        rig.make("browser:webarena.70")
    for name in ("SHOPPING", "SHOPPING_ADMIN", "REDDIT", "GITLAB", "WIKIPEDIA", "HOMEPAGE"):
        monkeypatch.setenv(f"WA_{name}", "todo")
    with site() as stand_in, mock_model() as judge:
        monkeypatch.setenv("WA_MAP", stand_in.url)
        judged = {**QUICK, "judge": "openai/mock", "judge_url": judge.url}
        with (
            rigline.serve() as hosted,
            pytest.warns(match="a reset does not restore them"),
            hosted.make("browser:webarena", env_kwargs=judged) as env,
        ):
            check_tasks(hosted, judged)
            check_judge(env, judge)
            for answer, is_right in [("15213", True), ("15232", False)]:
                first, _ = env.reset(options={"task": "70"})
                assert (
                    first["data"]["goal"] == "What is the zip code of Carnegie Mellon University?"
                )
                _, reward, terminated, _, info = env.step(f"send_msg_to_user('{answer}')")
                assert (reward, terminated, info["rigline"]["success"]) == (
                    is_right,
                    True,
                    is_right,
                )
            first, _ = env.reset(options={"task": "70"})
            stand_in.shutdown()
            stand_in.server_close()
            with pytest.raises(rigline.RiglineError, match="A site is down") as caught:
                follow(env, first, "Next")
            assert caught.value.code == "fault"
