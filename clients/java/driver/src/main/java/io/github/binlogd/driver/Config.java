package io.github.binlogd.driver;

import java.util.List;

/** As Config in test/libraries/wire. Zero and null leave the library's defaults. */
record Config(
    String instance,
    String test,
    String nats,
    String domain,
    String env,
    String name,
    List<Integer> partitions,
    String since,
    long ackWaitMillis,
    int concurrency,
    int maxAttempts,
    boolean onGiveUp,
    boolean onGap,
    boolean onAttempt,
    List<Wanted> subscriptions) {

  /** A subscription that the test asks for. */
  record Wanted(
      String kind, List<String> patterns, int maxChanges, long maxWaitMillis, long maxBytes) {}
}
