"""How the web page's files are served."""

from harness import ROOT

TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def test_the_files_need_no_key_and_carry_a_policy(serve):
    daemon = serve(env={"ULNA_API_KEY": "secret"})
    files = {f"/web/{path.name}": path for path in (ROOT / "server/web").iterdir() if path.suffix in TYPES}
    for route, path in {"/": files["/web/index.html"], **files}.items():
        reply = daemon.get(route)
        assert (reply.status, reply.body) == (200, path.read_bytes())
        assert reply.headers.get_content_type() == TYPES[path.suffix]
        assert reply.headers["X-Content-Type-Options"] == "nosniff"
        policy = reply.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
    assert "files.h" in daemon.get("/web/files.h").error(404)
    daemon.get("/web/../CMakeLists.txt").error(404)
