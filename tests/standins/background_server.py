"""An HTTP server that serves from a thread for as long as its `with` block lasts."""

import threading
from http.server import ThreadingHTTPServer


class BackgroundServer(ThreadingHTTPServer):
    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
