"""A bounded queue between a live source and a model that may be slower."""

import threading
from collections import deque
from collections.abc import Generator

from farse_runtime.events.rules import Events, concatenate

QUEUE_EVENTS = 262_144
QUIET_S = 0.01
_IDLE_S = 0.1
_PACKET_COST = 32  # an array's own memory, in events


class LiveQueue:
    """Reads on a thread of its own. When the queue is full it either waits, or drops the oldest events."""

    def __init__(self, chunks: Generator[Events], drop: bool) -> None:
        self.dropped = 0
        self._chunks, self._drop = chunks, drop
        self._queue: deque[Events] = deque()
        self._load = 0
        self._changed = threading.Condition()
        self._ended = self._closed = False
        self._error: BaseException | None = None

    def packets(self, size: int) -> Generator[Events]:
        """All that has arrived, up to about `size` events. An empty packet says that the source is quiet."""
        reader = threading.Thread(target=self._read, name="farse-deploy-input", daemon=True)
        reader.start()
        patience = QUIET_S
        try:
            while True:
                with self._changed:
                    self._changed.wait_for(lambda: self._queue or self._ended, patience)
                    if self._ended and not self._queue:
                        break
                    packet = self._take(size)
                    self._changed.notify_all()
                patience = QUIET_S if len(packet) else _IDLE_S
                yield packet
        finally:
            with self._changed:
                self._closed = True
                self._changed.notify_all()
            reader.join(2 * _IDLE_S)  # long enough to close a camera; a silent pipe never returns
        if self._error:
            raise self._error

    def _take(self, size: int) -> Events:
        parts = []
        while self._queue and size > 0:
            parts.append(self._pop())
            size -= len(parts[-1])
        return concatenate(parts)

    def _pop(self) -> Events:
        self._load -= len(self._queue[0]) + _PACKET_COST
        return self._queue.popleft()

    def _read(self) -> None:
        try:
            for chunk in self._chunks:
                with self._changed:
                    if not self._drop:
                        self._changed.wait_for(lambda: self._load < QUEUE_EVENTS or self._closed)
                    if self._closed:
                        break
                    while self._load >= QUEUE_EVENTS:
                        self.dropped += len(self._pop())
                    if len(chunk):
                        self._queue.append(chunk)
                        self._load += len(chunk) + _PACKET_COST
                        self._changed.notify_all()
            self._chunks.close()
        except BaseException as error:
            self._error = error
        with self._changed:
            self._ended = True
            self._changed.notify_all()
