package io.github.binlogd.spring;

import io.github.binlogd.BinlogConsumer;

/** A bean that has the last word on each consumer, as for the settings of one durable alone. */
@FunctionalInterface
public interface BinlogConsumerCustomizer {
  void customize(String durable, BinlogConsumer.Builder builder);
}
