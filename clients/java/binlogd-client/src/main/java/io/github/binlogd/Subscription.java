package io.github.binlogd;

import java.lang.reflect.Type;
import java.util.List;
import java.util.Objects;

/**
 * Leads the changes of some tables to a handler.
 *
 * @param patterns each is db.table, where * stands for any run of characters and backticks quote.
 *     Case matters.
 * @param rowType what rows are read into. It is {@code Void} for a {@link TransactionHandler}.
 * @param declaringClass the class whose overrides tell which events the handler takes. It differs
 *     from the handler's own class only for a proxy.
 */
public record Subscription(
    List<String> patterns, Handler handler, Type rowType, Class<?> declaringClass) {
  public Subscription {
    patterns = List.copyOf(patterns);
    Objects.requireNonNull(handler, "handler");
    Objects.requireNonNull(rowType, "rowType");
    Objects.requireNonNull(declaringClass, "declaringClass");
  }

  /**
   * Subscribes a handler whose class names its row type, as in {@code implements
   * TableHandler<Order>}.
   *
   * @throws IllegalArgumentException if the class does not tell the row type, as a lambda's does
   *     not, or is more than one kind of handler
   */
  public static Subscription of(Handler handler, String... patterns) {
    return of(handler, handler.getClass(), List.of(patterns));
  }

  /** As {@link #of(Handler, String...)}, for a proxy of an instance of {@code declaringClass}. */
  public static Subscription of(Handler handler, Class<?> declaringClass, List<String> patterns) {
    return new Subscription(patterns, handler, RowTypes.of(declaringClass), declaringClass);
  }

  /** Subscribes a {@link BatchHandler} that may be a lambda. */
  public static <T> Subscription batch(String pattern, Class<T> rowType, BatchHandler<T> handler) {
    return new Subscription(List.of(pattern), handler, rowType, handler.getClass());
  }

  /** Subscribes a {@link TransactionHandler} that may be a lambda. */
  public static Subscription transactions(List<String> patterns, TransactionHandler handler) {
    return new Subscription(patterns, handler, Void.class, handler.getClass());
  }
}
