"""Runs ops/deploy/nginx.conf in a real nginx, with only its addresses and paths replaced."""

import json
import re
import ssl
import subprocess
from contextlib import ExitStack, closing
from http.client import HTTPSConnection
from socket import create_server

import pytest

from ops.demo.servers.ports import HOST, find_free_ports, is_listening
from ops.demo.servers.process import Process

SERVER_NAME = "vestnik.example.com"
MAIN_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {}
http {
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    include site.conf;
}
"""


class Nginx:
    def __init__(self, site_config, directory, certificate):
        self.plain_port, self.port, self.upstream_port = find_free_ports(3)
        self.directory = directory
        self._ssl_context = ssl.create_default_context(cafile=certificate.ca_file)
        for pattern, replacement in {
            r"listen \[::\].*": "",
            r"listen 80\b": f"listen {HOST}:{self.plain_port}",
            r"listen 443\b": f"listen {HOST}:{self.port}",
            r":8000\b": f":{self.upstream_port}",
            r"/etc/letsencrypt/\S+\.pem": certificate.pem_file,
            r"/var/log/nginx": str(directory),
        }.items():
            site_config = re.sub(pattern, replacement, site_config)
        (directory / "site.conf").write_text(site_config)
        (directory / "nginx.conf").write_text(MAIN_CONFIG)

    def send_request(self, path, **headers):
        connection = HTTPSConnection(HOST, self.port, context=self._ssl_context, timeout=30)
        connection.request("GET", path, headers={"Host": SERVER_NAME, **headers})
        return connection

    def get(self, path, **headers):
        with closing(self.send_request(path, **headers)) as connection:
            response = connection.getresponse()
            response.read()
            return response

    @property
    def logs(self):
        return "".join(log.read_text() for log in self.directory.glob("*.log"))


@pytest.fixture
def nginx(deploy_directory, find_program, certificate, tmp_path):
    command = [find_program("nginx", package="nginx"), "-p", tmp_path, "-c", "nginx.conf"]
    server = Nginx((deploy_directory / "nginx.conf").read_text(), tmp_path, certificate)
    subprocess.run([*command, "-t"], check=True)
    process = Process(command, tmp_path / "nginx.log")
    process.wait_until_ready(lambda: is_listening(server.port), name="nginx")
    yield server
    process.stop()


def test_https_and_secure_cookies(nginx, processes):
    processes.start_web(port=nginx.upstream_port, SITE_URL=f"https://{SERVER_NAME}")

    login = nginx.get("/admin/login/")

    assert login.status == 200
    assert "Secure" in login.headers["Set-Cookie"]
    assert login.headers["Strict-Transport-Security"] == "max-age=31536000"
    assert nginx.get("/static/vestnik/theme.css").status == 200


def test_event_stream_is_not_buffered(nginx):
    with ExitStack() as stack:
        upstream = stack.enter_context(create_server((HOST, nginx.upstream_port)))
        reader = stack.enter_context(closing(nginx.send_request("/api/v1/inbox/stream/")))
        writer = stack.enter_context(upstream.accept()[0])

        writer.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: 1\n\n")

        assert reader.getresponse().readline() == b"data: 1\n"


def test_forwarded_for_is_overwritten(nginx):
    spoofed_headers = {"X-Forwarded-For": "192.0.2.1"}
    with ExitStack() as stack:
        upstream = stack.enter_context(create_server((HOST, nginx.upstream_port)))
        stack.enter_context(closing(nginx.send_request("/admin/login/", **spoofed_headers)))

        request = stack.enter_context(upstream.accept()[0]).recv(4096).decode()

    assert re.findall(r"X-Forwarded-For: (.*)\r", request) == [HOST]


def test_tokens_are_not_logged(nginx, wait_until):
    for path in ("/unsubscribe/?token=hunter2", "/admin/reset/MQ/hunter2/"):
        assert nginx.get(path, Referer=f"https://{SERVER_NAME}{path}").status == 502

    wait_until(lambda: nginx.logs.count(" 502 ") == 2)
    assert "hunter2" not in nginx.logs


@pytest.mark.parametrize(("length", "status"), [(0, 502), (33 * 2**20, 413)])
def test_errors_use_api_format(nginx, length, status):
    with closing(
        nginx.send_request("/api/v1/articles/", **{"Content-Length": str(length)})
    ) as connection:
        response = connection.getresponse()

        assert (response.status, response.headers["Content-Type"]) == (status, "application/json")
        assert json.load(response).keys() == {"code", "detail", "errors"}
