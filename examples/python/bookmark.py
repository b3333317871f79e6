"""Notices events that left the stream unread. Copy it as it is.

NATS moves a durable past removed messages without a trace. So the durable's metadata holds a sequence up to which
nothing was missed. That moves on only after a look at the stream has shown that all later messages are still there.
"""

import json
import logging
import time
from collections.abc import Mapping
from typing import Any, NoReturn, NotRequired, TypedDict

from nats.aio.client import Client
from nats.js.errors import APIError

KEY = "example.bookmark"
STORE_EVERY = 5  # seconds
ACCEPT_FOR = 60  # seconds
CONSUMER_NOT_FOUND, CONSUMER_EXISTS = 10014, 10148

log = logging.getLogger(__name__)

Reply = dict[str, Any]  # of the JetStream API


class Gap(TypedDict):
    id: str
    what: str


class Stored(TypedDict):
    durable: str  # tells it from an earlier one of its name
    sequence: int
    gap: NotRequired[Gap]


class GapError(Exception):
    def __init__(self, gap: Gap) -> None:
        super().__init__(
            f"events may be lost: {gap['what']}. To go on without them, start with ACCEPT_GAP={gap['id']}. "
            "Then empty your copy of the table and reload it with a snapshot."
        )


class Bookmark:
    def __init__(self, nc: Client, domain: str | None, stream: str, config: Mapping[str, str | int], accept_gap: str | None) -> None:
        self._nc, self._stream, self._config, self._accept_gap = nc, stream, config, accept_gap
        self._prefix = f"$JS.{domain}.API" if domain else "$JS.API"
        self._path = f"{stream}.{config['durable_name']}"
        self._durable: str | None = None
        self._sequence = -1  # unknown until a durable without a bookmark has got an event or has caught up
        self._holes = self._last_hole = 0
        self._store_at = self._accept_until = 0.0

    async def durable(self) -> Reply:
        """Returns the durable's state, and makes the durable if there is none."""
        try:
            return await self._request(f"CONSUMER.INFO.{self._path}")
        except APIError as err:
            if err.err_code != CONSUMER_NOT_FOUND:
                raise
        try:
            return await self._configure("create", self._config)
        except APIError as err:
            if err.err_code != CONSUMER_EXISTS:
                raise
            return await self._request(f"CONSUMER.INFO.{self._path}")

    async def check(self, *, in_hand: int = 0, store: bool = False) -> None:
        """Raises GapError if messages have gone unread, and otherwise moves the bookmark to the durable's place.

        in_hand is the sequence of a message that is yet to be handled.
        """
        # The order matters: a durable also gets on by losing messages, so the stream's losses are read after it.
        end = 0 if in_hand else (await self._state())["last_seq"]
        info = await self.durable()
        stored = await self._load(info)
        first, last_hole = await self._removed()

        caught_up = not in_hand and info["num_pending"] == 0 and info["num_ack_pending"] == 0
        delivered = info["delivered"]["stream_seq"] - info["num_ack_pending"]
        reached = in_hand - 1 if in_hand else end if caught_up else delivered
        last_removed = max(first - 1, last_hole)
        if self._sequence < 0:
            if in_hand or caught_up:
                self._sequence = max(reached, last_hole)
        elif last_removed > self._sequence:
            what = f"messages from {self._sequence + 1} to {last_removed} left {self._stream} unread"
            if time.monotonic() >= self._accept_until:
                await self._stop(info, {"durable": stored["durable"], "sequence": self._sequence}, what)
            log.warning("accepted: %s", what)
            self._sequence = last_removed
        if self._sequence >= 0:
            self.advance(reached)
        if caught_up:
            self._accept_until = 0

        due = self._sequence > stored["sequence"] and (store or time.monotonic() >= self._store_at)
        if due or "gap" in stored:
            await self._store(info, {"durable": stored["durable"], "sequence": self._sequence})

    def advance(self, sequence: int) -> None:
        """Notes that every event up to the sequence has been handled."""
        self._sequence = max(self._sequence, sequence)

    async def _load(self, info: Reply) -> Stored:
        """Takes over what other instances and earlier runs have stored."""
        text = info["config"].get("metadata", {}).get(KEY)
        stored: Stored = json.loads(text) if text else {"durable": info["created"], "sequence": -1}
        gap = stored.get("gap")
        if gap and gap["id"] != self._accept_gap:
            raise GapError(gap)
        self._durable = self._durable or stored["durable"]
        if stored["durable"] != self._durable:
            what = f"{self._stream} or its durable was made anew, with messages from {max(self._sequence, 0) + 1} on unread"
            await self._stop(info, stored, what)
        if gap:
            log.warning("accepted: %s", gap["what"])
            # A full stream goes on dropping its oldest messages, so the gap grows until the consumer has got ahead.
            self._accept_until = time.monotonic() + ACCEPT_FOR
        self.advance(stored["sequence"])
        return stored

    async def _removed(self) -> tuple[int, int]:
        """Returns the stream's first sequence, and the last that is missing after it, as after a purge by subject."""
        state = await self._state()
        if state.get("num_deleted", 0) != self._holes:
            state = await self._state(deleted_details=True)
            self._holes, self._last_hole = state.get("num_deleted", 0), max(state.get("deleted", []), default=0)
        return state["first_seq"], self._last_hole

    async def _stop(self, info: Reply, stored: Stored, what: str) -> NoReturn:
        """Stores a gap, so that it also stops other instances and later runs."""
        gap = Gap(id=str(time.time_ns() // 1_000_000), what=what)
        await self._store(info, {**stored, "gap": gap})
        raise GapError(gap)

    async def _store(self, info: Reply, stored: Stored) -> None:
        """Needs no lock: a write that overtakes another puts back an earlier sequence, which hides no loss."""
        metadata = {**info["config"].get("metadata", {}), KEY: json.dumps(stored)}
        await self._configure("update", {**info["config"], "metadata": metadata})
        self._store_at = time.monotonic() + STORE_EVERY

    async def _configure(self, action: str, config: Mapping[str, object]) -> Reply:
        return await self._request(f"CONSUMER.CREATE.{self._path}", stream_name=self._stream, config=config, action=action)

    async def _state(self, *, deleted_details: bool = False) -> Reply:
        state: Reply = (await self._request(f"STREAM.INFO.{self._stream}", deleted_details=deleted_details))["state"]
        return state

    async def _request(self, subject: str, **body: object) -> Reply:
        """The client's own calls cannot list deleted messages, nor tell making a durable from updating it."""
        answer = await self._nc.request(f"{self._prefix}.{subject}", json.dumps(body).encode() if body else b"", timeout=5)
        reply: Reply = json.loads(answer.data)
        if "error" in reply:
            raise APIError.from_error(reply["error"])
        return reply
