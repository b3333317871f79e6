package io.github.binlogd.internal.engine;

import io.github.binlogd.AttemptListener;
import io.github.binlogd.GapHandler;
import io.github.binlogd.Subscription;
import io.github.binlogd.internal.dispatch.RetryPolicy;
import io.github.binlogd.internal.durable.DurableSettings;
import io.github.binlogd.internal.row.RowMapper;
import java.util.List;
import java.util.Optional;

/** All that the program has said of a consumer. */
public record Settings(
    DurableSettings durable,
    Optional<String> domain,
    List<Subscription> subscriptions,
    RowMapper mapper,
    int concurrency,
    RetryPolicy retries,
    Optional<GapHandler> onGap,
    List<AttemptListener> listeners) {
  public String name() {
    return durable.name();
  }
}
