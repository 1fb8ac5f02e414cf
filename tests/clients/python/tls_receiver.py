"""An endpoint that closes kept-alive TLS connections with no warning and no close_notify."""

import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

REQUESTS_PER_CONNECTION = 3


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    answered = 0

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(204)
        self.end_headers()
        self.answered += 1
        self.close_connection = self.answered == REQUESTS_PER_CONNECTION


class Server(ThreadingHTTPServer):
    request_queue_size = 64


context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(sys.argv[1])
server = Server(("127.0.0.1", 0), Handler)
server.socket = context.wrap_socket(server.socket, server_side=True)
print(f"https://127.0.0.1:{server.server_port}/webhook", flush=True)
server.serve_forever()
