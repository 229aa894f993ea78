"""The time for deadlines. `time.monotonic()` may stand still while the machine sleeps, and the wall clock does not."""

import threading
import time

# Less than this between two readings is the clocks' own drift.
_JUMP_SECONDS_MIN = 0.1
# A longer reading was interrupted, and would look like a jump.
_READING_SECONDS_MAX = 0.01


class _SteadyClock:
    def __init__(self) -> None:
        # A signal handler may read the clock in the middle of a reading.
        self._lock = threading.RLock()
        self._wall_ahead: float | None = None
        self._slept = 0.0

    def now(self) -> float:
        """`time.monotonic()`, plus every jump forward of the wall clock. A deadline may come early, but not late."""
        with self._lock:
            while True:
                before, wall, now = time.monotonic(), time.time(), time.monotonic()
                if now - before <= _READING_SECONDS_MAX:
                    break
            if self._wall_ahead is not None and (jump := wall - now - self._wall_ahead) >= _JUMP_SECONDS_MIN:
                self._slept += jump
            self._wall_ahead = wall - now
            return now + self._slept


steady_now = _SteadyClock().now
