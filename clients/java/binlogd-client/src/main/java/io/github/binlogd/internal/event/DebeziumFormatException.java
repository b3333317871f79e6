package io.github.binlogd.internal.event;

import io.github.binlogd.BinlogException;

/** The stream is in a format that this library does not read. */
public final class DebeziumFormatException extends BinlogException {
  DebeziumFormatException() {
    super(
        "the stream is in Debezium's format; this library needs an environment with nats.format: binlogd");
  }
}
