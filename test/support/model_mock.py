"""A scripted model behind a real HTTP server, which speaks the chat completions API."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

OUTAGE = object()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        with self.server.turn:
            self.server.requests.append(request)
            reply = self.server.say(request)
        if reply is OUTAGE:
            error = {"message": f"No capacity for {self.headers['authorization']}"}
            return self._send(503, {"error": error})
        text, tool = (reply, None) if isinstance(reply, str) else reply
        message = {"role": "assistant", "content": text}
        if tool:
            function = {"name": tool["name"], "arguments": json.dumps(tool["arguments"])}
            message["tool_calls"] = [{"id": "c", "type": "function", "function": function}]
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        usage = self.server.usage | {"total_tokens": sum(self.server.usage.values())}
        heading = {"id": "r", "object": "chat.completion", "created": 0, "model": request["model"]}
        self._send(200, heading | {"choices": [choice], "usage": usage})

    def _send(self, status, body):
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("retry-after", "0")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def mock_model(say=None, input_tokens=100):
    """Has `url`, `requests` and `say`. Each reply has 10 output tokens.

    `say` turns a request into a text, a text and a tool call, or OUTAGE, which quotes the key.
    """
    with _Server(("127.0.0.1", 0), _Handler) as model:
        model.say, model.requests, model.turn = say, [], threading.Lock()
        model.usage = {"prompt_tokens": input_tokens, "completion_tokens": 10}
        model.url = f"http://127.0.0.1:{model.server_port}/v1"
        threading.Thread(target=model.serve_forever, args=(0.01,), daemon=True).start()
        yield model
        model.shutdown()
