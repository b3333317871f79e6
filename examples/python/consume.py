"""A durable consumer of one table's changes. Copy it as it is."""

import asyncio
import json
import logging
import time
from typing import Any, Protocol

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import JetStreamContext
from nats.js.api import AckPolicy, ConsumerConfig

ACK_WAIT = 10  # seconds

log = logging.getLogger(__name__)

Row = dict[str, Any]


class Handlers(Protocol):
    """A handler that raises gets the change again, before any later one.

    Handlers run in a thread, one at a time, so they may block.
    """

    def on_insert(self, row: Row) -> None:
        """Also gets a snapshot's rows, so it must upsert."""

    def on_update(self, before: Row, after: Row) -> None: ...

    def on_delete(self, row: Row) -> None: ...

    def on_truncate(self) -> None: ...


async def consume(
    nc: Client, handlers: Handlers, *, env: str, table: str, durable: str, stop: asyncio.Event, domain: str | None = None
) -> None:
    """Handles changes until stop is set, and finishes the one in hand."""
    js, stream = nc.jetstream(domain=domain), f"BINLOG_{env}"
    config = ConsumerConfig(
        durable_name=durable,
        filter_subject=f"binlog.{env}.{table}.>",
        ack_policy=AckPolicy.EXPLICIT,
        ack_wait=ACK_WAIT,
        max_ack_pending=1,  # one change at a time over all instances, which keeps the order
    )
    await js.add_consumer(stream, config)
    subscription = await js.pull_subscribe_bind(durable, stream)
    while not stop.is_set():
        try:
            for msg in await subscription.fetch(1, timeout=2):
                await _handle(nc, js, msg, handlers)
        except TimeoutError:
            pass  # nothing new, or an unconfirmed ack, after which the change may come again
        except nats.errors.Error as err:
            log.warning("NATS: %r", err)
            await asyncio.sleep(1)


async def _handle(nc: Client, js: JetStreamContext, msg: Msg, handlers: Handlers) -> None:
    claim, failed = _Claim(nc, msg), False
    working = asyncio.create_task(claim.keep())
    try:
        await asyncio.to_thread(_dispatch, await _load(js, msg), handlers)
    except Exception as err:
        log.warning("message %d failed: %r", msg.metadata.sequence.stream, err)
        failed = True
    finally:
        working.cancel()
    # A late ack would release the next change while another instance repeats this one.
    if not await claim.renew():
        log.warning("message %d will come again", msg.metadata.sequence.stream)
    elif failed:
        await msg.nak(delay=min(msg.metadata.num_delivered, 30))
    else:
        await msg.ack_sync(timeout=5)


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


def _dispatch(event: dict[str, Any], handlers: Handlers) -> None:
    match event["op"]:
        case "insert" | "read":
            handlers.on_insert(event["after"])
        case "update":
            handlers.on_update(event["before"], event["after"])
        case "delete":
            handlers.on_delete(event["before"])
        case "truncate":
            handlers.on_truncate()
        case "ddl":
            pass
        case op:
            raise ValueError(f"unknown op {op}; is nats.format binlogd?")


async def _load(js: JetStreamContext, msg: Msg) -> dict[str, Any]:
    """Returns the whole event, from the object store if it was too large for a message."""
    event: dict[str, Any] = json.loads(msg.data)
    if pointer := event.get("object"):
        store = await js.object_store(pointer["bucket"])
        # get would wait for ever for the chunks of an object that is expiring.
        stored = await asyncio.wait_for(store.get(pointer["name"]), timeout=300)
        event = json.loads(stored.data or b"")
    return event
