"""A real Redis, and hosts in network namespaces, for tests and benchmarks."""

import os
import random
import secrets
import shutil
import socket
import subprocess
import time
from contextlib import suppress

import redis

IP = shutil.which("ip", path=f"{os.environ['PATH']}:/usr/sbin")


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
