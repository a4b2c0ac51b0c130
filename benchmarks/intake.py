"""Measures how many steps of `rocket-bench` one core can read from Redis, check and batch, and the bytes of a step.

    python -m benchmarks.intake

It uses real reports in a real Redis. Nothing plays or learns while it is timed.
"""

import os
import tempfile
import time
from pathlib import Path

import psutil

from sparring.config.loading import game_source, resolve_config
from sparring.config.settings import RemoteSettings
from sparring.transport.experience_queue import ExperienceQueue
from sparring.transport.remote.connection import Connection
from sparring.transport.remote.intake import HEADER, EntryHeader, Intake
from sparring.transport.remote.protocol import PROTOCOL, compress_message
from sparring.transport.wire import ReportRules, encode_report
from sparring.workers.process_setup import keep_freed_memory
from tests.driving import new_actor, new_agent, play
from tests.servers import RedisServer

WORKERS, ENTRIES = 8, 25
LEARNER = "latest/default"


def measure(server, config, spec, packed, steps):
    connection = Connection(server.url())
    rules = ReportRules("s", spec, {LEARNER: spec.views["default"]}, 0, config.acting.segment_steps)
    queue = ExperienceQueue(rules, {LEARNER: 0}, config.ppo.batch_steps, config.ppo.max_lag)
    intake = Intake(connection, queue, RemoteSettings(stream_cap=ENTRIES))
    redis = psutil.Process(server.process.pid)
    redis_began = sum(redis.cpu_times()[:2])
    for number in range(WORKERS * ENTRIES):
        header = EntryHeader(protocol=PROTOCOL, token=str(number)).model_dump_json()
        connection.redis.xadd(connection.keys.reports(f"w{number % WORKERS}"), {HEADER: header, "0": packed})
    began, cpu_began = time.perf_counter(), time.process_time()
    for _ in range(ENTRIES):
        intake.turn()
        while queue.take_batch(0):
            pass
    wall_s, cpu_s = time.perf_counter() - began, time.process_time() - cpu_began
    total = sum(contribution.steps for contribution in queue.contributions().values())
    assert total == WORKERS * ENTRIES * steps
    return total / wall_s, total / cpu_s, total / (sum(redis.cpu_times()[:2]) - redis_began)


def main():
    keep_freed_memory()
    config, spec = resolve_config(game_source("rocket-bench"))
    actor = new_actor(config, spec, new_agent(config, spec), slots=48)
    play(actor, 130)  # past the kickoff, where all matches look alike
    report = play(actor, 64)
    data, steps = encode_report(report), report.batches[LEARNER].steps
    weights = sum(4 * tensor.numel() for tensor in new_agent(config, spec).policies["default"].acting_state().values())
    print(f"a report has {steps:,} steps; the weights that a worker needs are {weights / 1e6:.2f} MB")
    with tempfile.TemporaryDirectory() as folder, RedisServer(Path(folder)) as server:
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        for name, packed in (
            ("plain", compress_message(data, worthwhile=False)),
            ("compressed", compress_message(data)),
        ):
            wall, cpu, redis = measure(server, config, spec, packed, steps)
            print(
                f"{name}: {len(packed) / steps:.0f} bytes a step; intake {wall:,.0f} steps/s "
                f"({cpu:,.0f} a CPU second); Redis {redis:,.0f} a CPU second, in and out"
            )


if __name__ == "__main__":
    main()
