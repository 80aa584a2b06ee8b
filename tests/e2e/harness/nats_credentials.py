"""An operator, accounts and users' credentials files, as `nsc` would make them."""

import base64
import binascii
import ctypes
import ctypes.util
import json
import os
import time

SEED, OPERATOR, ACCOUNT, USER = (letter << 3 for letter in (18, 14, 0, 20))
UNLIMITED = dict.fromkeys(["subs", "data", "payload"], -1)


def _nkey(raw):
    checksum = binascii.crc_hqx(raw, 0).to_bytes(2, "little")
    return base64.b32encode(raw + checksum).decode().rstrip("=")


def _base64(raw):
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


class Key:
    def __init__(self, role):
        self._sodium = ctypes.CDLL(ctypes.util.find_library("sodium"))
        seed, public = os.urandom(32), ctypes.create_string_buffer(32)
        self._secret = ctypes.create_string_buffer(64)
        self._sodium.crypto_sign_seed_keypair(public, self._secret, seed)
        self.public = _nkey(bytes([role]) + public.raw)
        self.seed = _nkey(bytes([SEED | role >> 5, (role & 31) << 3]) + seed)

    def issue(self, subject, kind, **claims):
        """A JWT about the key `subject`."""
        parts = [{"typ": "JWT", "alg": "ed25519-nkey"},
                 {"iat": int(time.time()), "iss": self.public, "sub": subject.public, "name": kind,
                  "nats": {"type": kind, "version": 2, **claims}}]
        text = ".".join(_base64(json.dumps(part).encode()) for part in parts)
        signature = ctypes.create_string_buffer(64)
        self._sodium.crypto_sign_detached(signature, None, text.encode(),
                                          ctypes.c_ulonglong(len(text)), self._secret)
        return f"{text}.{_base64(signature.raw)}"


class Operator:
    """`config` has a server trust it. Its one ordinary account may use JetStream."""

    def __init__(self):
        operator, system, self._account = Key(OPERATOR), Key(ACCOUNT), Key(ACCOUNT)
        limits = {**UNLIMITED, "conn": -1, "imports": -1, "exports": -1}
        jetstream = dict.fromkeys(["mem_storage", "disk_storage", "streams", "consumer"], -1)
        self.config = json.dumps({
            "operator": operator.issue(operator, "operator"),
            "system_account": system.public,
            "resolver": "MEMORY",
            "resolver_preload": {
                system.public: operator.issue(system, "account", limits=limits),
                self._account.public: operator.issue(self._account, "account",
                                                     limits={**limits, **jetstream})},
        }, indent=1)

    def new_user(self):
        """The text of a credentials file."""
        user = Key(USER)
        parts = {"NATS USER JWT": self._account.issue(user, "user", **UNLIMITED),
                 "USER NKEY SEED": user.seed}
        return "".join(f"-----BEGIN {name}-----\n{text}\n------END {name}------\n\n"
                       for name, text in parts.items())
