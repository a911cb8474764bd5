"""A small application with what a real one needs: PostgreSQL, Redis, a build, a seed and two processes."""

CONFIG = """
build = ["mkdir -p dist && cp page.html dist/index.html"]
checks = [{ run = "sh check.sh", folder = "api", timeout = 600 }]

[env]
DATABASE_URL = "postgresql://app@127.0.0.1:$DB_PORT/board"
REDIS_URL = "redis://127.0.0.1:${CACHE_PORT}"

[services.db]
kind = "postgresql"
user = "app"
database = "board"

[services.cache]
kind = "redis"

[uat]
seed = "sh api/seed.sh"
start = 'echo "$UAT_URL_API" >dist/api.txt; exec python3 -m http.server -b 127.0.0.1 -d dist $PORT'
actors = ["editor"]

[uat.processes.api]
start = "python3 api/serve.py"
health = "/"
"""

# Each of these fails on a service that was used before.
_EMPTY = """set -e
psql "$DATABASE_URL" -c 'CREATE TABLE notices (text text)'
test "$(redis-cli -u "$REDIS_URL" incr uses)" = 1
"""

_API = """import os, subprocess
from http.server import BaseHTTPRequestHandler, HTTPServer

class Notices(BaseHTTPRequestHandler):
    def do_GET(self):
        found = subprocess.check_output(["psql", os.environ["DATABASE_URL"], "-Atc", "TABLE notices"])
        self.send_response(200)
        self.send_header("Access-Control-Allow-Origin", os.environ["UAT_URL"])
        self.end_headers()
        self.wfile.write(found)

HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Notices).serve_forever()
"""

PAGE = """<body><script type="module">
const text = async (url) => (await fetch(url)).text();
document.body.textContent = "Notice: " + await text(await text("api.txt"));
</script>"""

NOTICEBOARD = {
    "darkfactory.toml": CONFIG,
    ".gitignore": "dist/\n",
    "page.html": PAGE,
    "api/check.sh": _EMPTY,
    "api/seed.sh": _EMPTY
    + """test "$UAT_PASSWORD_EDITOR"; psql "$DATABASE_URL" -c "INSERT INTO notices VALUES ('Open')"\n""",
    "api/serve.py": _API,
}
