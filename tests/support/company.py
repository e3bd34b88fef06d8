"""A company's network on loopback: proxies, certificates, and a provider behind them."""

import select
import socket
import ssl
import threading
from base64 import b64encode
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from support.provider import Handler, Provider, Server

HOST = "api.provider.test"
ADDRESS = "192.0.2.10"  # from the range for documentation; a namespace gives it to its loopback
LOGIN = b"ann:p@ss"
PROXIES = ("a", "b", "locked", "secure", "socks")


class Authority:
    """A root, or with `issuer` an intermediate. `name.pem` in the folder is its certificate."""

    def __init__(self, folder, name, issuer=None, critical=True):
        self.folder, self.key = folder, ec.generate_private_key(ec.SECP256R1())
        self.name = x509.Name.from_rfc4514_string(f"CN={name}")
        self.pem = (issuer or self).sign(self, x509.BasicConstraints(True, None), critical)
        self.chain = self.pem if issuer else b""
        (folder / f"{name}.pem").write_bytes(self.pem)

    def sign(self, subject, extension, critical=False, days=2):
        now = datetime.now(UTC)
        draft = x509.CertificateBuilder(
            self.name,
            subject.name,
            subject.key.public_key(),
            x509.random_serial_number(),
            now - timedelta(days=9),
            now + timedelta(days=days),
        )
        signed = draft.add_extension(extension, critical).sign(self.key, hashes.SHA256())
        return signed.public_bytes(serialization.Encoding.PEM)

    def issue(self, name, host=HOST, days=2):
        """Writes `name.pem`, with a certificate and its key."""
        holder = Holder(name)
        addresses = [x509.IPAddress(ip_address(one)) for one in (ADDRESS, "127.0.0.1")]
        names = x509.SubjectAlternativeName([x509.DNSName(host), *addresses])
        key = holder.key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        certificate = self.sign(holder, names, days=days)
        (self.folder / f"{name}.pem").write_bytes(certificate + self.chain + key)


class Holder:
    def __init__(self, name):
        self.name = x509.Name.from_rfc4514_string(f"CN={name}")
        self.key = ec.generate_private_key(ec.SECP256R1())


def make_certificates(folder):
    root = Authority(folder, "root")
    root.issue("usual")
    root.issue("expired", days=-1)
    root.issue("misnamed", host="other.test")
    root.issue("employee")
    Authority(folder, "lax-root", critical=False).issue("lax")
    Authority(folder, "branch", root).issue("of-branch")
    Authority(folder, "other-root")
    system = Authority(folder, "system-root")
    system.issue("of-system")
    for name in ("roots", "system", "empty"):
        (folder / name).mkdir()
    (folder / "roots/dcaaf7f0.0").write_bytes(root.pem)  # as `openssl rehash` names them
    (folder / "system/b83499dd.0").write_bytes(system.pem)
    (folder / "system/ca-certificates.crt").write_bytes(system.pem)
    return folder


class Company:
    """`way` is the first model request's: "direct" or a proxy's name. Until then it is "fails".

    Every proxy leads to the provider, whatever host it is asked for.
    """

    def __init__(self, certificates, certificate="usual", wants_employee=False, host="127.0.0.1"):
        self.certificates = certificates
        self.way = "fails"
        self.failures = 0  # handshakes with the provider, and refusals by a proxy
        self.loopback_requests = []  # that a proxy got
        self.tunnels = {}  # the proxy's name, by the port from which it calls
        self.provider = Provider()
        self.provider.server.server_close()
        self._stack = ExitStack()
        tls = self._tls(certificate) if certificate else None
        if wants_employee:
            tls.verify_mode = ssl.CERT_REQUIRED
            tls.load_verify_locations(certificates / "root.pem")
        self.port = self._serve(AtProvider, "direct", tls, host)
        self.address = (host, self.port)
        self.places = {"port": self.port, "certs": certificates}
        for name in PROXIES:
            tls = self._tls("usual") if name == "secure" else None
            self.places[name] = f"127.0.0.1:{self._serve(AtProxy, name, tls)}"

    def _tls(self, name):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificates / f"{name}.pem")
        return context

    def _serve(self, handler, name, tls, host="127.0.0.1"):
        server = self._stack.enter_context(Site((host, 0), handler))
        server.company, server.provider, server.name, server.tls = self, self.provider, name, tls
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        self._stack.callback(server.shutdown)
        return server.server_port

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()


class Site(Server):
    def finish_request(self, request, client_address):
        try:
            request = self.tls.wrap_socket(request, server_side=True) if self.tls else request
        except OSError:
            self.company.failures += self.name == "direct"
            return
        with request, suppress(OSError, IndexError):  # the caller has gone
            super().finish_request(request, client_address)


class AtProvider(Handler):
    def do_POST(self):
        company = self.server.company
        is_for_a_model = self.command == "POST" or "upgrade" in self.headers
        if company.way == "fails" and is_for_a_model:
            company.way = company.tunnels.get(self.client_address[1], self.server.name)
        super().do_POST()

    do_GET = do_HEAD = do_POST


class AtProxy(AtProvider):
    def handle(self):
        if self.server.name != "socks":
            if self.rfile.peek(1).startswith(b"\x05"):
                return self.connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
            return super().handle()
        read = self.rfile.read
        if not self.rfile.read1().startswith(b"\x05"):
            return None
        self.connection.sendall(b"\x05\x00")
        is_name = read(4)[3] == 3
        host = read(read(1)[0]).decode() if is_name else socket.inet_ntoa(read(4))
        port = int.from_bytes(read(2))
        if self.admits(f"{host}:{port}"):
            self.tunnel(b"\x05\x00\x00\x01" + bytes(6))
        return None

    def do_CONNECT(self):
        self.close_connection = True
        if self.admits(self.path):
            return self.tunnel(b"HTTP/1.1 200 OK\r\n\r\n")
        return self.send_json(407, {}, {"proxy-authenticate": "Basic"})

    def do_POST(self):
        if self.admits(self.headers["host"]):
            return super().do_POST()
        self.close_connection = True
        return self.send_json(403, {})

    do_GET = do_HEAD = do_POST

    def admits(self, target):
        company = self.server.company
        if not target.endswith(f":{company.port}"):
            if target.startswith("127.0.0.1:"):
                company.loopback_requests.append(target)
            return False
        if self.server.name != "locked":
            return True
        is_known = self.headers["proxy-authorization"] == f"Basic {b64encode(LOGIN).decode()}"
        company.failures += not is_known
        return is_known

    def tunnel(self, greeting):
        company = self.server.company
        with socket.create_connection(company.address) as far:
            company.tunnels[far.getsockname()[1]] = self.server.name
            self.connection.sendall(greeting)
            other = {far: self.connection, self.connection: far}
            while True:
                for end in select.select(list(other), [], [])[0]:
                    if not (data := end.recv(65_536)):
                        return
                    other[end].sendall(data)
