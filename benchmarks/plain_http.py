"""A file server that checks nothing, to compare transfers with. It serves its working folder, and prints its port."""

from http.server import HTTPServer, SimpleHTTPRequestHandler

CHUNK = 1 << 20


class Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_PUT(self) -> None:
        left = int(self.headers["Content-Length"])
        with open(self.translate_path(self.path), "wb") as file:
            while chunk := self.rfile.read(min(left, CHUNK)):
                left -= file.write(chunk)
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
