"""The certificates that downloads and calls to a model trust."""

import os
import ssl
from functools import cache

import httpx


def trusted_certificates() -> ssl.SSLContext:
    """httpx's own or those of SSL_CERT_FILE, and the system's store, which may hold a private authority."""
    return _certificates(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@cache  # slow to load
def _certificates(file: str | None, folder: str | None) -> ssl.SSLContext:
    trusted = httpx.create_ssl_context()
    trusted.load_default_certs()
    return trusted
