"""A certificate authority that lives for one set-up command, so that the registry relay can stand in for a host."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from tempfile import NamedTemporaryFile

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

_NAME = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "Bobsled's registry relay")])
_SIGNS_CERTIFICATES = x509.KeyUsage(False, False, False, False, False, True, True, False, False)


class Authority:
    """Its key stays in memory, and only that command is told to trust it."""

    def __init__(self) -> None:
        self._key = ec.generate_private_key(ec.SECP256R1())
        own = _certificate(_NAME, self._key).add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        self.pem = self._signed(own.add_extension(_SIGNS_CERTIFICATES, critical=True))

    def server_for(self, host: str, scratch: Path) -> ssl.SSLContext:
        """`scratch` is a folder that no sandbox sees: `ssl` reads a key only from a file."""
        key = ec.generate_private_key(ec.SECP256R1())
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        certificate = (
            _certificate(x509.Name([x509.NameAttribute(NameOID.ORGANIZATION_NAME, "Bobsled")]), key)
            .add_extension(x509.SubjectAlternativeName([_name_of(host)]), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(issuer, critical=False)
        )
        form = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        with NamedTemporaryFile(dir=scratch, buffering=0) as file:
            file.write(self._signed(certificate) + key.private_bytes(*form))
            context.load_cert_chain(file.name)
        return context

    def _signed(self, certificate: x509.CertificateBuilder) -> bytes:
        return certificate.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def _certificate(subject: x509.Name, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
    now, day = datetime.now(UTC), timedelta(days=1)
    made = x509.CertificateBuilder(_NAME, subject, key.public_key(), x509.random_serial_number(), now - day, now + day)
    return made.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)


def _name_of(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        return x509.DNSName(host.encode("idna").decode())
