package io.github.binlogd.internal.route;

import io.github.binlogd.BatchHandler;
import io.github.binlogd.CopyHandler;
import io.github.binlogd.Handler;
import io.github.binlogd.Subscription;
import io.github.binlogd.TableHandler;
import io.github.binlogd.TransactionHandler;
import io.github.binlogd.internal.copy.Copier;
import io.github.binlogd.internal.copy.CopyContext;
import io.github.binlogd.internal.dispatch.Grouping;
import io.github.binlogd.internal.dispatch.Receiver;
import io.github.binlogd.internal.durable.Claim;
import io.github.binlogd.internal.durable.Claims;
import io.github.binlogd.internal.event.TablePattern;
import io.github.binlogd.internal.event.Topic;
import io.github.binlogd.internal.row.RowMapper;
import java.lang.reflect.Type;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The program's subscriptions, checked and in their order. It is immutable. */
public final class Routes {
  private final List<Route> routes = new ArrayList<>();
  private final RowMapper mapper;
  private final CopyContext copyContext;

  private record Route(Claim claim, Receiver receiver, Class<?> handler) {
    @Override
    public String toString() {
      return handler.getName() + " (" + claim.pattern() + ")";
    }
  }

  /**
   * Makes the routes.
   *
   * @throws IllegalArgumentException for a wrong subscription, or two that exclude each other
   */
  public Routes(List<Subscription> subscriptions, RowMapper mapper, CopyContext copyContext) {
    this.mapper = mapper;
    this.copyContext = copyContext;
    for (Subscription subscription : subscriptions) {
      try {
        add(subscription);
      } catch (IllegalArgumentException e) {
        throw new IllegalArgumentException(
            "cannot subscribe %s to %s: %s"
                .formatted(
                    subscription.declaringClass().getName(),
                    subscription.patterns(),
                    e.getMessage()),
            e);
      }
    }
    if (routes.isEmpty()) {
      throw new IllegalArgumentException("a consumer needs at least one subscription");
    }
    if (!copies().isEmpty() && takesTransactions()) {
      throw new IllegalArgumentException(
          "a CopyHandler and a TransactionHandler cannot share a consumer; give each one with a name of its own");
    }
  }

  /**
   * Refuses handlers that want the same events, of which only the first would get any.
   *
   * @param allowed whether the program means that. A copy must still get its tables whole.
   */
  public void checkOverlaps(boolean allowed) {
    for (int i = 0; i < routes.size(); i++) {
      Route later = routes.get(i);
      for (Route earlier : routes.subList(0, i)) {
        if (takesFrom(earlier, later) && (!allowed || starvesCopy(earlier, later))) {
          throw new IllegalArgumentException(
              "%s and %s both want each %s, and a durable gives an event to one handler; narrow their tables, or give one a durable of its own"
                  .formatted(earlier, later, later.claim().op()));
        }
      }
    }
  }

  private static boolean takesFrom(Route earlier, Route later) {
    return !earlier.receiver().equals(later.receiver())
        && earlier.claim().op().equals(later.claim().op())
        && earlier.claim().pattern().overlaps(later.claim().pattern());
  }

  /** An earlier copy takes tables whole, which does no harm unless it leaves none. */
  private static boolean starvesCopy(Route earlier, Route later) {
    return later.receiver() instanceof Copier
        && (!(earlier.receiver() instanceof Copier)
            || earlier.claim().pattern().covers(later.claim().pattern()));
  }

  /** Returns the first receiver that takes a topic. */
  public Optional<Receiver> find(Topic topic) {
    return routes.stream()
        .filter(route -> route.claim().covers(topic))
        .map(Route::receiver)
        .findFirst();
  }

  public Claims claims() {
    return new Claims(routes.stream().map(Route::claim).collect(Collectors.toSet()));
  }

  public List<Copier<?>> copies() {
    List<Copier<?>> copies = new ArrayList<>();
    for (Route route : routes) {
      if (route.receiver() instanceof Copier<?> copy && !copies.contains(copy)) {
        copies.add(copy);
      }
    }
    return copies;
  }

  /** Tells whether nothing depends on past events, since a copy can have any table read again. */
  public boolean hasOnlyCopies() {
    return routes.stream().allMatch(route -> route.receiver() instanceof Copier);
  }

  public boolean takesTransactions() {
    return routes.stream()
        .anyMatch(route -> route.receiver().grouping() instanceof Grouping.Transaction);
  }

  public boolean takesBatches() {
    return routes.stream().anyMatch(route -> route.receiver().grouping() instanceof Grouping.Batch);
  }

  private void add(Subscription subscription) {
    List<TablePattern> patterns =
        subscription.patterns().stream().map(TablePattern::parse).distinct().toList();
    if (patterns.isEmpty()) {
      throw new IllegalArgumentException("it has no pattern; give one such as shop.orders");
    }
    Handler handler = subscription.handler();
    Class<?> kind = kindOf(handler);
    var methods = new HandlerMethods(kind, subscription.declaringClass());
    Type rowType = subscription.rowType();
    if (handler instanceof TableHandler<?> table) {
      List<String> ops = TableReceiver.ops(methods);
      if (ops.isEmpty()) {
        throw new IllegalArgumentException(
            "it overrides no method of TableHandler; override one such as onInsert");
      }
      add(subscription, patterns, ops, new TableReceiver<>(table, rowType, mapper));
    } else if (handler instanceof BatchHandler<?> batch) {
      add(subscription, patterns, BatchReceiver.OPS, new BatchReceiver<>(batch, rowType, mapper));
    } else if (handler instanceof TransactionHandler transaction) {
      add(subscription, patterns, TransactionReceiver.OPS, new TransactionReceiver(transaction));
    } else if (handler instanceof CopyHandler<?> copy) {
      add(
          subscription,
          patterns,
          Copier.OPS,
          new Copier<>(
              copy, mapper.reader(rowType), patterns, methods.overrides("cascade"), copyContext));
    }
  }

  private void add(
      Subscription subscription, List<TablePattern> patterns, List<String> ops, Receiver receiver) {
    for (TablePattern pattern : patterns) {
      ops.forEach(
          op ->
              routes.add(
                  new Route(new Claim(op, pattern), receiver, subscription.declaringClass())));
    }
  }

  private static Class<?> kindOf(Handler handler) {
    List<Class<?>> kinds =
        Stream.of(Handler.class.getPermittedSubclasses())
            .filter(kind -> kind.isInstance(handler))
            .toList();
    if (kinds.size() > 1) {
      throw new IllegalArgumentException(
          "it is more than one kind of handler; write a class for each");
    }
    return kinds.get(0);
  }
}
