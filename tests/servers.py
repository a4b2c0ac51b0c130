"""A real Redis, a real S3 server behind a bad line, and hosts in network namespaces, for tests and benchmarks."""

import os
import random
import secrets
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import redis
import s3fs

IP = shutil.which("ip", path=f"{os.environ['PATH']}:/usr/sbin")
MINIO = shutil.which("minio", path=f"{Path(sys.prefix, 'minio', 'bin')}:{os.environ['PATH']}")


def free_port():
    """It and the next are free, and lie below those that the system hands to outgoing connections."""
    while True:
        port = random.SystemRandom().randrange(20_000, 32_000, 2)
        with suppress(OSError), socket.socket() as first, socket.socket() as second:
            first.bind(("127.0.0.1", port))
            second.bind(("127.0.0.1", port + 1))
            return port


class RedisServer:
    """It stores nothing on disk, so it comes back empty."""

    def __init__(self, folder, *options, tls=False, host="127.0.0.1", prefix=()):
        self.host, self.port, self.password, self.tls = host, free_port(), secrets.token_hex(8), tls
        self.log = folder / f"redis-{self.port}.log"
        ports = ["--port", 0, "--tls-port", self.port] if tls else ["--port", self.port]
        common = ["--bind", host, "--save", "", "--dir", folder, "--requirepass", self.password]
        self.command = [str(part) for part in (*prefix, "redis-server", *ports, *common, *options)]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log)
        while "Ready to accept" not in self.log.read_text():
            assert self.process.poll() is None, self.log.read_text()
            time.sleep(0.02)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def url(self, database=0, login=None):
        login = f":{self.password}@" if login is None else login
        return f"{'rediss' if self.tls else 'redis'}://{login}{self.host}:{self.port}/{database}"

    def client(self, database=0):
        return redis.Redis.from_url(self.url(database))


class Line:
    """A TCP relay to `port` on loopback, which can be slowed, stalled and cut."""

    def __init__(self, port):
        self.delay_s, self.cut_after_bytes, self.cuts = 0, None, 0
        self.flowing = threading.Event()
        self.flowing.set()
        self._far, self._listener, self._sockets = port, socket.create_server(("127.0.0.1", 0)), []
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._end(self._listener, *self._sockets)
        self.flowing.set()

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                far = socket.create_connection(("127.0.0.1", self._far))
                self._sockets += [near, far]
                for ends in ((near, far, True), (far, near, False)):
                    threading.Thread(target=self._relay, args=ends, daemon=True).start()

    def _relay(self, source, sink, is_upward):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                self.flowing.wait()
                time.sleep(self.delay_s * is_upward)
                if is_upward and self.cut_after_bytes is not None and len(data) > self.cut_after_bytes:
                    self.cuts += 1
                    sink.sendall(data[: self.cut_after_bytes])
                    break
                sink.sendall(data)
        self._end(source, sink)

    @staticmethod
    def _end(*sockets):
        for own in sockets:
            with suppress(OSError):
                own.shutdown(socket.SHUT_RDWR)
            own.close()


class S3Server:
    """MinIO with the bucket `runs`. `store` reaches it directly, and `options` through `line`."""

    def __init__(self, folder):
        self.folder, self.port, self.password = folder, free_port(), secrets.token_hex(8)

    def __enter__(self):
        login = {"MINIO_ROOT_USER": "owner", "MINIO_ROOT_PASSWORD": self.password}
        address, home = f"127.0.0.1:{self.port}", self.folder / "minio"
        self.process = subprocess.Popen(
            [MINIO, "server", "--quiet", "--address", address, "--certs-dir", home / "certs", home / "data"],
            env=login | {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off", "MINIO_CI_CD": "1", "HOME": str(home)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self.line = Line(self.port)
        self.options = {"key": "owner", "secret": self.password, "endpoint_url": f"http://127.0.0.1:{self.line.port}"}
        self.store = s3fs.S3FileSystem(**self.options | {"endpoint_url": f"http://{address}"}, use_listings_cache=False)
        while True:
            assert self.process.poll() is None
            with suppress(Exception):  # it is not up yet
                socket.create_connection(("127.0.0.1", self.port)).close()
                self.store.mkdir("runs")
                return self
            time.sleep(0.1)

    def __exit__(self, *_):
        self.line.close()
        self.process.kill()
        self.process.wait()

    @property
    def environment(self):
        """For a process of its own."""
        return {f"FSSPEC_S3_{name.upper()}": value for name, value in self.options.items()}

    def contents(self, path):
        return {name.removeprefix(f"{path}/"): self.store.cat_file(name) for name in self.store.find(path)}


class Network:
    """Hosts on a bridge of their own, with no route out. `on(host)` goes before a command that is to run there."""

    def __init__(self, *hosts):
        self.tag = f"sparring-{secrets.token_hex(3)}"
        self.addresses = {host: f"10.77.0.{number + 1}" for number, host in enumerate(hosts)}

    @staticmethod
    def can_be_made():
        name = f"sparring-{secrets.token_hex(3)}"
        made = IP and subprocess.run([IP, "netns", "add", name], capture_output=True).returncode == 0
        return made and subprocess.run([IP, "netns", "delete", name]).returncode == 0

    def __enter__(self):
        switch = f"{self.tag}-switch"
        steps = [f"netns add {switch}", f"-n {switch} link add hub type bridge", f"-n {switch} link set hub up"]
        for number, (host, address) in enumerate(self.addresses.items()):
            space = f"{self.tag}-{host}"
            steps += [
                f"netns add {space}",
                f"-n {switch} link add port{number} type veth peer name eth0 netns {space}",
                f"-n {switch} link set port{number} master hub up",
                f"-n {space} address add {address}/24 dev eth0",
                f"-n {space} link set eth0 up",
                f"-n {space} link set lo up",
            ]
        try:
            for step in steps:
                subprocess.run([IP, *step.split()], check=True)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for host in ("switch", *self.addresses):
            space = f"{self.tag}-{host}"
            for pid in subprocess.run([IP, "netns", "pids", space], capture_output=True).stdout.split():
                subprocess.run(["kill", "-9", pid], capture_output=True)
            subprocess.run([IP, "netns", "delete", space], capture_output=True)

    def on(self, host):
        return [IP, "netns", "exec", f"{self.tag}-{host}"]


# The headers that ask for a WebSocket, with the key from RFC 6455's example.
UPGRADE = b"Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
UPGRADE += b"Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n"
