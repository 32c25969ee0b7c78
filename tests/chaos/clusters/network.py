"""A private network whose switch delays packets, and drops those between hosts that are cut apart.

Each host is a network namespace with a TUN device, so a node can be cut off from its peers while clients
still reach it. Making namespaces takes root. No packet can leave the network.
"""

import contextlib
import ctypes
import fcntl
import heapq
import itertools
import multiprocessing
import os
import select
import struct
import subprocess
import time

from harness.process import program

CLONE_NEWNET, TUNSETIFF, TUN_WITHOUT_HEADERS = 0x40000000, 0x400454CA, 0x1001
# One way. Host 1 has the relay and the test's clients.
CLIENT_DELAY_SECONDS, PEER_DELAY_SECONDS = 0.01, 0.001
SUBNET = "10.77.0"
_libc = ctypes.CDLL(None, use_errno=True)


def _own_namespace():
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


class Host:
    """Making one moves the calling thread into it."""

    def __init__(self, number):
        assert _libc.unshare(CLONE_NEWNET) == 0, "cannot make a network namespace; run this as root"
        self.number, self.address, self._namespace = number, f"{SUBNET}.{number}", _own_namespace()
        self.device = os.open("/dev/net/tun", os.O_RDWR)
        fcntl.ioctl(self.device, TUNSETIFF, struct.pack("16sH22x", b"cluster", TUN_WITHOUT_HEADERS))
        commands = f"link set lo up\naddress add {self.address}/24 dev cluster\nlink set cluster mtu 60000 up"
        subprocess.run([program("ip"), "-batch", "-"], input=commands, text=True, check=True)

    @contextlib.contextmanager
    def entered(self):
        """Sockets and programs that this thread opens meanwhile are on this host."""
        former = _own_namespace()
        assert _libc.setns(self._namespace, CLONE_NEWNET) == 0
        try:
            yield
        finally:
            assert _libc.setns(former, CLONE_NEWNET) == 0
            os.close(former)


class Network:
    """Make it before any thread starts: it leaves the caller on the clients' host."""

    def __init__(self, size):
        self.hosts = [Host(number) for number in range(2, size + 2)]
        self._all = {host.number: host for host in (*self.hosts, Host(1))}
        # The number of the host that is cut off, if any, and whether from the clients too.
        self._cut = multiprocessing.RawArray("i", 2)
        multiprocessing.get_context("fork").Process(target=self._switch, daemon=True).start()

    @contextlib.contextmanager
    def cut_off(self, host, from_clients):
        self._cut[:] = host.number, from_clients
        try:
            yield
        finally:
            self._cut[0] = 0

    def _switch(self):
        devices = [host.device for host in self._all.values()]
        held, order = [], itertools.count()
        while True:
            patience = max(0, held[0][0] - time.monotonic()) if held else None
            for device in select.select(devices, [], [], patience)[0]:
                packet = os.read(device, 65536)
                if packet[0] >> 4 != 4 or packet[19] not in self._all:
                    continue
                ends = (packet[15], packet[19])
                if self._cut[0] not in ends or (1 in ends and not self._cut[1]):
                    delay = CLIENT_DELAY_SECONDS if 1 in ends else PEER_DELAY_SECONDS
                    heapq.heappush(held, (time.monotonic() + delay, next(order), packet))
            while held and held[0][0] <= time.monotonic():
                packet = heapq.heappop(held)[2]
                os.write(self._all[packet[19]].device, packet)
