"""Keeps a search index in step with the table shop.orders."""

import asyncio
import json
import os
import signal
import sys
import urllib.error
import urllib.request

import nats

from bookmark import GapError
from consume import Row, consume

NATS_URL = os.environ.get("NATS_URL", "nats://127.0.0.1:4222")
DOMAIN = os.environ.get("NATS_DOMAIN") or None  # of JetStream, if NATS is a leaf node
ENV = os.environ.get("BINLOGD_ENV", "dev")
ACCEPT_GAP = os.environ.get("ACCEPT_GAP")
INDEX_URL = os.environ.get("INDEX_URL", "http://127.0.0.1:8080")


class Orders:
    def on_insert(self, row: Row) -> None:
        put(row)

    def on_read(self, row: Row) -> None:
        # A snapshot has many rows, and nobody waits to find them.
        put(row, "?refresh=false")

    def on_update(self, before: Row, after: Row) -> None:
        if before["id"] != after["id"]:
            send("DELETE", f"/orders/{before['id']}")
        put(after)

    def on_delete(self, row: Row) -> None:
        send("DELETE", f"/orders/{row['id']}")

    def on_truncate(self) -> None:
        send("DELETE", "/orders")


def put(row: Row, query: str = "") -> None:
    # int also takes the string that nats.bigint_as_string makes of a BIGINT.
    order = {"id": int(row["id"]), "total": row["total"], "note": row["note"]}
    send("PUT", f"/orders/{order['id']}{query}", json.dumps(order).encode())


def send(method: str, path: str, body: bytes | None = None) -> None:
    request = urllib.request.Request(INDEX_URL + path, body, {"Content-Type": "application/json"}, method=method)
    try:
        urllib.request.urlopen(request, timeout=60).close()
    except urllib.error.HTTPError as err:
        # A delete can be repeated, or name a row that the index never had.
        if (method, err.code) != ("DELETE", 404):
            raise


async def main() -> None:
    stop = asyncio.Event()

    def on_signal() -> None:
        stop.set()
        print("stopping after the change in hand", file=sys.stderr)

    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, on_signal)

    async with await nats.connect(NATS_URL.split(","), max_reconnect_attempts=-1) as nc:
        await consume(nc, Orders(), env=ENV, table="shop.orders", durable="orders-python", stop=stop, domain=DOMAIN, accept_gap=ACCEPT_GAP)


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except GapError as gap:
        sys.exit(str(gap))
