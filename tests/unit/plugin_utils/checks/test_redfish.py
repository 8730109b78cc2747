"""The BKC and IFWI checks, against a BMC stand-in that speaks TLS on loopback."""

import base64
import json
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from checked_nodes import Server, findings_of, report_of
from clusters import cluster_of, refused

from ansible_collections.rackrail.vllm.plugins.plugin_utils.checks import redfish

PASSWORD = "pä:ss w0rd"
TOKEN = base64.b64encode(f"admin:{PASSWORD}".encode()).decode()
BUNDLE = {"Version": "5", "Oem": {"AMD": {"VersionID": {"ComponentDetails": "01.25.03.12.76"}}}}
IFWI = {"Version": "00162356", "Status": {"Health": "OK"}}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        answer = self.server.items.get(self.path.removeprefix(f"{redfish.INVENTORY}/"))
        if self.headers["Authorization"] != f"Basic {TOKEN}":
            self.send_error(401)
        elif answer is None:
            self.send_error(404)
        else:
            self.send_response(307 if isinstance(answer, str) else 200)
            self.send_header("Location", answer if isinstance(answer, str) else "")
            self.end_headers()
            self.wfile.write(answer if isinstance(answer, bytes) else json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    for name, valid_for in {"own": "IP:127.0.0.1", "other": "IP:127.0.0.1", "named": "DNS:bmc.example.com"}.items():
        request = "openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
        details = f"-subj /CN={name} -addext subjectAltName={valid_for} -keyout {name}.key -out {name}.pem"
        subprocess.run([*request.split(), *details.split()], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture
def bmc(certificates):
    servers = []

    def start(certificate="own", **items):
        server, context = HTTPServer(("127.0.0.1", 0), Handler), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificates / f"{certificate}.pem", certificates / f"{certificate}.key")
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.items, server.asked = {"bundle_active": BUNDLE, "firmware_active": IFWI, **items}, []
        server.address = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(scope="module")
def check(certificates, tmp_path_factory):
    found = Server(tmp_path_factory.mktemp("node")).discover()

    def run(server, trusting="own", **more):
        settings = {"bmc_address": server.address, "bmc_user": "admin", "bmc_password": PASSWORD, **more}
        settings["bmc_ca_file"] = trusting and str(certificates / f"{trusting}.pem")
        hosts = cluster_of(hosts=["gpu1"], **settings).hosts
        report = report_of(found, firmware=redfish.read_firmware(hosts), **settings)
        shown = json.dumps(report, ensure_ascii=False) + repr(hosts)
        assert settings["bmc_password"] not in shown
        assert TOKEN not in shown
        return [
            f"{findings_of(report)[name]['status']} {findings_of(report)[name]['found']}" for name in ("bkc", "ifwi")
        ]

    return run


def test_the_bmc_is_asked_directly_whatever_the_proxy(bmc, check, monkeypatch):
    for name in ("https_proxy", "HTTPS_PROXY"):
        monkeypatch.setenv(name, f"http://{bmc().address}")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    assert check(bmc()) == ["pass 01.25.03.12.76", "pass 00162356"]


@pytest.mark.parametrize(
    ("bundle", "verdict"),
    [
        ({"Version": "01.25.03.12"}, "pass 01.25.03.12"),
        ({"Oem": {"VersionID": {"ComponentDetails": "BKC_01.25.03.12"}}}, "pass BKC_01.25.03.12"),
        ({"Version": "01.25.03.120"}, "warn 01.25.03.120"),
        ({"Version": "01.25.03.12", "Status": {"Health": "Critical"}}, "fail 01.25.03.12, whose health is Critical"),
        ({"Version": None, "Oem": []}, "warn unknown"),
        (b"<html>", "warn unknown"),
        (None, "warn unknown"),
    ],
)
def test_the_bmcs_word_on_the_bundle_outranks_the_drivers(bundle, verdict, bmc, check):
    assert check(bmc(bundle_active=bundle))[0].startswith(verdict)


def test_the_ifwi_under_its_other_name_can_fail(bmc, check):
    server = bmc(firmware_active=None, ifwi_active={"Version": "7", "Status": {"Health": "Critical"}})
    assert check(server)[1] == "fail 7, whose health is Critical"


@pytest.mark.parametrize(("certificate", "trusting"), [("other", "own"), ("own", None), ("named", "named")])
def test_a_wrong_certificate_gets_no_request(certificate, trusting, bmc, check):
    server = bmc(certificate)
    assert all(verdict.startswith("warn unknown: the certificate") for verdict in check(server, trusting))
    assert server.asked == []


def test_a_certificate_for_another_name_is_verified_against_that_name(bmc, check):
    assert check(bmc("named"), "named", bmc_certificate_name="bmc.example.com")[0].startswith("pass")
    assert "not trusted" in check(bmc("named"), "named", bmc_certificate_name="other.example.com")[0]


def test_no_redirect_or_link_is_followed(bmc, check):
    elsewhere = bmc()
    url = f"https://{elsewhere.address}{redfish.INVENTORY}/bundle_active"
    bkc, ifwi = check(bmc(bundle_active=url, firmware_active={"@odata.id": url}))
    assert ("redirects" in bkc, "gives no version" in ifwi, elsewhere.asked) == (True, True, [])


def test_a_wrong_password_is_tried_once(bmc, check):
    server = bmc()
    assert all("refuses the login" in verdict for verdict in check(server, bmc_password="not the one"))
    assert len(server.asked) == 1


def test_a_bmc_that_is_down_is_no_pass(bmc, check):
    server = bmc()
    server.shutdown()
    server.server_close()
    assert all(verdict.startswith("warn unknown") and "does not answer" in verdict for verdict in check(server))


def test_mistakes_in_the_settings(tmp_path):
    def message(**settings):
        return refused(lambda: redfish.read_firmware(cluster_of(**{"bmc_address": "127.0.0.1", **settings}).hosts))

    assert "needs a user and a password" in message(bmc_user="admin")
    assert "rackrail_bmc_ca_file" in message(bmc_user="a", bmc_password="b", bmc_ca_file=str(tmp_path / "none.pem"))
    assert "hunter2" not in message(bmc_address="https://admin:hunter2@127.0.0.1")


@pytest.mark.parametrize(
    ("name", "versions"),
    [
        ("item.supermicro-hgx-gpu", ["96.00.61.00.01"]),
        ("item.dell-bios", ["1.8.2"]),
        ("collection.supermicro-hgx", None),
    ],
)
def test_real_bmcs_replies(name, versions, samples):
    item = redfish.parse_item(json.loads((samples / f"tools/redfish-firmware.{name}.json").read_text()))
    assert (item and item.versions) == versions
