package io.github.binlogd.internal.copy;

import io.github.binlogd.TableName;
import io.github.binlogd.internal.dispatch.Receiver;
import io.github.binlogd.internal.event.Topic;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;

/**
 * The copies of one instance.
 *
 * @param routes finds the receiver of a topic
 */
public record Copies(List<Copier<?>> all, Function<Topic, Optional<Receiver>> routes) {
  /** Returns the copy that gets a table's notices. */
  Optional<Copier<?>> ownerOf(TableName table) {
    return routes.apply(new Topic(table, Topic.NOTICE, 0)).orElse(null) instanceof Copier<?> copy
        ? Optional.of(copy)
        : Optional.empty();
  }
}
