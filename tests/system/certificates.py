"""A certificate authority for one test."""

import datetime
import ipaddress
import ssl

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def named(common_name):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])


class Authority:
    def __init__(self, folder, name="authority"):
        self.folder, self.name, self.key = folder, name, ec.generate_private_key(ec.SECP256R1())
        self.file = self._sign(name, self.key, x509.BasicConstraints(ca=True, path_length=None), 1)

    def _sign(self, name, key, extension, days):
        now = datetime.datetime.now(datetime.timezone.utc)
        certificate = (
            x509.CertificateBuilder(
                named(self.name), named(name), key.public_key(), x509.random_serial_number()
            )
            .not_valid_before(now - datetime.timedelta(days=2))
            .not_valid_after(now + datetime.timedelta(days=days))
            .add_extension(extension, critical=False)
            .sign(self.key, hashes.SHA256())
        )
        path = self.folder / f"{self.name}-{name}.pem"
        path.write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
        return path

    def issue(self, name, days=1, passphrase=None):
        """Returns the files of a certificate that is good for loopback, and of its key."""
        key = ec.generate_private_key(ec.SECP256R1())
        hosts = [x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
        certificate = self._sign(name, key, x509.SubjectAlternativeName(hosts), days)
        lock = (
            serialization.BestAvailableEncryption(passphrase) if passphrase else serialization.NoEncryption()
        )
        key_file = certificate.with_suffix(".key")
        key_file.write_bytes(
            key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, lock)
        )
        return certificate, key_file

    def client(self, identity=None):
        """A context that trusts this authority, and shows `identity` as issue returned it."""
        context = ssl.create_default_context(cafile=self.file)
        if identity:
            context.load_cert_chain(*identity)
        return context
