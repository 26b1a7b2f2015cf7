"""One end of a cable between two network namespaces, which delays and drops packets.

Arguments: a socket to the other end, this end's address, the delay in seconds, and the share that is lost.
SIGUSR1 pulls the cable, or plugs it in again.
"""

import fcntl
import os
import random
import select
import signal
import struct
import subprocess
import sys
import time
from collections import deque

TUNSETIFF, TUN_WITHOUT_HEADER = 0x400454CA, 0x1001


def main(other: int, address: str, delay: float, loss: float) -> None:
    device = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH", b"cable", TUN_WITHOUT_HEADER))
    for command in [f"address add {address}/24 dev cable", "link set cable up mtu 9000", "link set lo up"]:
        subprocess.run(["ip", *command.split()], check=True)
    pulls = []
    signal.signal(signal.SIGUSR1, lambda *_: pulls.append(True))
    os.set_blocking(other, False)
    print("up", flush=True)
    chance = random.Random(address)
    queue = deque()
    while True:
        timeout = max(queue[0][0] - time.monotonic(), 0) if queue else None
        for ready in select.select([device, other], [], [], timeout)[0]:
            packet = os.read(ready, 65536)
            if len(pulls) % 2 == 0 and ready == other:
                os.write(device, packet)
            elif len(pulls) % 2 == 0 and chance.random() >= loss:
                queue.append((time.monotonic() + delay, packet))
        while queue and queue[0][0] <= time.monotonic() and select.select([], [other], [], 0)[1]:
            os.write(other, queue.popleft()[1])


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2], float(sys.argv[3]), float(sys.argv[4]))
