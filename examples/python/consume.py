"""A durable consumer of one table's changes. Copy it as it is, with bookmark.py."""

import asyncio
import json
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, Protocol

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import JetStreamContext

from bookmark import Bookmark, GapError

ACK_WAIT = 10  # seconds

log = logging.getLogger(__name__)

Row = dict[str, Any]
Event = dict[str, Any]


class Handlers(Protocol):
    """A handler that raises gets the change again, before any later one.

    Handlers run in a thread, one at a time, so they may block.
    """

    def on_insert(self, row: Row) -> None: ...

    def on_read(self, row: Row) -> None:
        """Gets a snapshot's row, which is not new and may be known already."""

    def on_update(self, before: Row, after: Row) -> None: ...

    def on_delete(self, row: Row) -> None: ...

    def on_truncate(self) -> None: ...


async def consume(
    nc: Client,
    handlers: Handlers,
    *,
    env: str,
    table: str,
    durable: str,
    stop: asyncio.Event,
    domain: str | None = None,
    accept_gap: str | None = None,
) -> None:
    """Handles changes until stop is set, and finishes the one in hand. Raises GapError if events may be lost."""
    js, stream = nc.jetstream(domain=domain), f"BINLOG_{env}"
    config: dict[str, str | int] = {
        "durable_name": durable,
        "filter_subject": f"binlog.{env}.{table}.>",
        "ack_policy": "explicit",
        "ack_wait": ACK_WAIT * 10**9,
        "max_ack_pending": 1,  # one change at a time over all instances, which keeps the order
    }
    bookmark = Bookmark(nc, domain, stream, config, accept_gap)
    found = (await bookmark.durable())["config"]
    for key, value in config.items():
        if found.get(key) != value:
            raise ValueError(f"the durable {durable} has another {key} than {value}; choose another name")
    await bookmark.check()
    subscription = await js.pull_subscribe_bind(durable, stream)
    while not stop.is_set():
        messages = []
        async with _pause_on_fault():
            with suppress(TimeoutError):  # nothing new
                messages = await subscription.fetch(1, timeout=2)
        async with _pause_on_fault():
            await (_handle(nc, js, messages[0], bookmark, handlers) if messages else bookmark.check())
    async with _pause_on_fault():
        await bookmark.check(store=True)


@asynccontextmanager
async def _pause_on_fault() -> AsyncIterator[None]:
    try:
        yield
    except (nats.errors.Error, TimeoutError) as err:
        log.warning("NATS: %r", err)
        await asyncio.sleep(1)


async def _handle(nc: Client, js: JetStreamContext, msg: Msg, bookmark: Bookmark, handlers: Handlers) -> None:
    claim, sequence, failure = _Claim(nc, msg), msg.metadata.sequence.stream, None
    working = asyncio.create_task(claim.keep())
    try:
        await bookmark.check(in_hand=sequence)
        await _dispatch(js, msg, handlers)
        bookmark.advance(sequence)
    except Exception as err:  # noqa: BLE001 - a handler may raise anything
        if not isinstance(err, GapError):
            log.warning("message %d failed: %r", sequence, err)
        failure = err
    finally:
        working.cancel()
    # A late ack would release the next change while another instance repeats this one.
    if not await claim.renew():
        log.warning("message %d will come again", sequence)
    elif failure is not None:
        await msg.nak(delay=min(msg.metadata.num_delivered, 30))
    else:
        await msg.ack_sync(timeout=5)
    if isinstance(failure, GapError):
        raise failure


class _Claim:
    """Keeps other instances from taking over from a slow handler."""

    def __init__(self, nc: Client, msg: Msg) -> None:
        self._nc, self._msg, self._renewed = nc, msg, time.monotonic()

    async def renew(self) -> bool:
        if not self._nc.is_connected or time.monotonic() - self._renewed >= ACK_WAIT:
            log.warning("message %d cannot be held", self._msg.metadata.sequence.stream)
            return False
        self._renewed = time.monotonic()
        await self._msg.in_progress()
        return True

    async def keep(self) -> None:
        while True:
            await asyncio.sleep(ACK_WAIT / 5)
            await self.renew()


async def _dispatch(js: JetStreamContext, msg: Msg, handlers: Handlers) -> None:
    calls: dict[str, Callable[[Event], None]] = {
        "insert": lambda event: handlers.on_insert(event["after"]),
        "read": lambda event: handlers.on_read(event["after"]),
        "update": lambda event: handlers.on_update(event["before"], event["after"]),
        "delete": lambda event: handlers.on_delete(event["before"]),
        "truncate": lambda _: handlers.on_truncate(),
    }
    op = msg.subject.split(".")[4]  # binlog.<env>.<db>.<table>.<op>
    if op not in calls:
        return  # ddl, or an operation of a later release
    event = await _load(js, msg)
    if event.get("op") != op:
        raise ValueError("the event is in another format; set nats.format to binlogd")
    await asyncio.to_thread(calls[op], event)


async def _load(js: JetStreamContext, msg: Msg) -> Event:
    """Returns the whole event, from the object store if it was too large for a message."""
    event: Event = json.loads(msg.data)
    if pointer := event.get("object"):
        store = await js.object_store(pointer["bucket"])
        # get would wait for ever for the chunks of an object that is expiring.
        stored = await asyncio.wait_for(store.get(pointer["name"]), timeout=300)
        event = json.loads(stored.data or b"")
    return event
