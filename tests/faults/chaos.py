"""The faults, done to real processes."""

import os
import signal
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import replace

import psutil
import psycopg
import redis

from scanledger.local import services

# While a table is locked, a worker that comes to write to it stands still,
# so a fault can land at just that point.
POINTS = {
    "claiming": ("scans", "scans_slice"),
    "staging a file": ("scans", "scans_stagedchunk"),
    "storing items": ("scans", "receipts_stretch"),
    "joining": ("scans", "receipts_join"),
    "signing": ("scans", "receipts_signature"),
    "ending a seal": ("scans", "receipts_ledgerentry"),
    "marking a send": ("deliveries", "approvals_send"),
    "recording a delivery": ("deliveries", "receipts_ledgerentry"),
}
_WAITING = (
    "\n    SELECT client_port FROM pg_locks JOIN pg_stat_activity USING (pid) "
    "WHERE relation = %s::regclass AND NOT granted\n"
)


def worker_pairs(*flags):
    """Two for each queue, so that one can stay frozen."""
    usual = [services.worker(queue, 2) for queue in ("scans", "deliveries")]
    return [
        replace(
            one,
            name=f"{one.name} {n}",
            command=[*one.command, f"--hostname={n}.{index}@%h", *flags],
        )
        for index, one in enumerate(usual)
        for n in (1, 2)
    ]


def _family(child):
    with suppress(psutil.Error):
        leader = psutil.Process(child.process.pid)
        return [leader, *leader.children(recursive=True)]
    return []


def _send(victims, number):
    """Whether it reached any that was alive."""
    reached = False
    for victim in victims:
        with suppress(psutil.Error):
            reached |= victim.status() != psutil.STATUS_ZOMBIE
            victim.send_signal(number)
    return reached


def _ports(process):
    with suppress(psutil.Error):
        return {socket.laddr.port for socket in process.net_connections()}
    return set()


class Chaos:
    """What dies is started again within a second, as under `scanledger up`.

    Leaving the block thaws what is frozen.
    """

    def __init__(self, processes, random):
        self._processes, self._random = processes, random
        self._frozen = {}  # By queue.
        self._over = threading.Event()
        self._supervisor = threading.Thread(target=self._supervise)
        self.kinds, self.points = Counter(), Counter()

    def __enter__(self):
        self._supervisor.start()
        return self

    def __exit__(self, *_):
        self.thaw()
        self._over.set()
        self._supervisor.join()
        self._processes.restart_dead()

    def _supervise(self):
        while not self._over.wait(1):
            self._processes.restart_dead()

    def strike(self, kind, point=None, patience=0):
        """It is tried until it lands.

        If no worker comes to the point in `patience` seconds, it lands anywhere.
        """
        give_up = time.monotonic() + patience
        while True:
            assert time.monotonic() < give_up + 120, f"It was not possible to {kind}."
            queue = POINTS[point][0] if point else self._random.choice(["scans", "deliveries"])
            worker = self._random.choice(self._workers(queue))
            anyone = (worker, self._random.choice(_family(worker) or [None]))
            with self._trap(point) as caught:
                now = caught or not point or time.monotonic() > give_up
                if now and FAULTS[kind](self, queue, *(caught or anyone)):
                    break
            time.sleep(0.3)
        print(f"{time.strftime('%X')} {kind}, {point if caught else 'anywhere'} ({queue})")
        self.kinds[kind] += 1
        self.points[point if caught else "anywhere"] += 1

    def _workers(self, queue):
        return [
            child
            for child in self._processes.children.values()
            if f"--queues={queue}" in child.command
        ]

    @contextmanager
    def _trap(self, point):
        """Gives the worker, and its process, that stands at the point."""
        caught, holder = None, None
        with suppress(psycopg.OperationalError):
            if point:
                holder = psycopg.connect(os.environ["DATABASE_URL"], options="-c lock_timeout=1s")
                caught = self._catch(holder, *POINTS[point])
        try:
            yield caught
        finally:
            if holder:
                holder.close()

    def _catch(self, holder, queue, table):
        holder.execute(f"LOCK TABLE {table} IN SHARE MODE")
        give_up = time.monotonic() + 4
        while time.monotonic() < give_up:
            holder.execute("SELECT pg_stat_clear_snapshot()")
            ports = {port for (port,) in holder.execute(_WAITING, [table])}
            for worker in self._workers(queue) if ports else ():
                for process in _family(worker):
                    if ports & _ports(process) and process not in self._frozen.get(queue, ()):
                        return worker, process
            if (
                ports and table == "receipts_ledgerentry"
            ):  # Entries go in one by one, so nobody can come after this.
                return None
            time.sleep(0.02)
        return None

    def kill_a_process(self, queue, worker, process):
        return _send(filter(None, [process]), signal.SIGKILL)

    def kill_a_worker(self, queue, worker, process):
        return _send(_family(worker), signal.SIGKILL)

    def freeze_a_worker(self, queue, worker, process):
        """For good, unless its twin is frozen next."""
        self.thaw(queue)
        self._frozen[queue] = _family(worker)
        return _send(self._frozen[queue], signal.SIGSTOP)

    def freeze_for_a_while(self, queue, worker, process):
        """For a moment, or until just after its lease has run out."""
        frozen = self.freeze_a_worker(queue, worker, process)
        victims = self._frozen[queue]
        threading.Timer(self._random.choice([1, 12, 14]), _send, [victims, signal.SIGCONT]).start()
        return frozen

    def thaw(self, queue=None):
        for name in [queue] if queue else list(self._frozen):
            _send(self._frozen.pop(name, ()), signal.SIGCONT)

    def _stop(self, name, number):
        return _send(_family(self._processes.children[name])[:1], number)

    def restart_postgres(self, *_):
        """Cleanly, or as after a crash."""
        return self._stop("PostgreSQL", self._random.choice([signal.SIGINT, signal.SIGQUIT]))

    def restart_redis(self, *_):
        return self._stop("Redis", signal.SIGKILL)

    def restart_the_web_server(self, *_):
        return self._stop("The web server", signal.SIGKILL)

    def restart_beat(self, *_):
        return self._stop("beat", signal.SIGKILL)

    def empty_redis(self, *_):
        with suppress(redis.RedisError), redis.Redis.from_url(os.environ["REDIS_URL"]) as broker:
            return broker.flushall()

    def deliver_tasks_twice(self, *_):
        with suppress(redis.RedisError), redis.Redis.from_url(os.environ["REDIS_URL"]) as broker:
            doubled = 0
            for _ in range(10):
                taken = broker.brpop(["scans", "deliveries"], 0.2)
                if taken:
                    doubled += broker.lpush(*taken, taken[1])
                time.sleep(0.05)
            return doubled


FAULTS = {
    method.__name__.replace("_", " "): method
    for method in (
        Chaos.kill_a_process,
        Chaos.kill_a_worker,
        Chaos.freeze_a_worker,
        Chaos.freeze_for_a_while,
        Chaos.restart_postgres,
        Chaos.restart_redis,
        Chaos.restart_the_web_server,
        Chaos.restart_beat,
        Chaos.empty_redis,
        Chaos.deliver_tasks_twice,
    )
}
