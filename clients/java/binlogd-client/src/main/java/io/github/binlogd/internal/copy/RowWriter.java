package io.github.binlogd.internal.copy;

import io.github.binlogd.CopyHandler;
import io.github.binlogd.TableName;
import io.github.binlogd.internal.flow.CallFailure;
import io.github.binlogd.internal.flow.Calls;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/** Passes rows and keys to a copy, in calls of bounded size, several of which may run at once. */
final class RowWriter<T> {
  private final CopyHandler<T> handler;
  private final int maxChanges;
  private final CopyContext context;

  private interface Write<E> {
    void accept(List<E> part) throws Exception;
  }

  RowWriter(CopyHandler<T> handler, int maxChanges, CopyContext context) {
    this.handler = handler;
    this.maxChanges = maxChanges;
    this.context = context;
  }

  void upsert(TableName table, List<T> rows, String mark, Calls calls) throws CallFailure {
    spread(rows, calls, part -> handler.upsert(table, part, mark));
  }

  void delete(TableName table, List<Map<String, Object>> keys, Calls calls) throws CallFailure {
    spread(keys, calls, part -> handler.delete(table, part));
  }

  private <E> void spread(List<E> all, Calls calls, Write<E> write) throws CallFailure {
    int size =
        Math.min(maxChanges, (all.size() + context.concurrency() - 1) / context.concurrency());
    List<CompletableFuture<Optional<CallFailure>>> running = new ArrayList<>();
    for (int from = 0; from < all.size(); from += size) {
      List<E> part = List.copyOf(all.subList(from, Math.min(from + size, all.size())));
      if (context.concurrency() == 1) {
        calls.run(() -> write.accept(part));
      } else {
        running.add(
            CompletableFuture.supplyAsync(
                () -> failureOf(calls, () -> write.accept(part)), context.workers()));
      }
    }
    // All are awaited, so that none runs beside the next attempt.
    List<CallFailure> failures =
        running.stream().map(CompletableFuture::join).flatMap(Optional::stream).toList();
    if (!failures.isEmpty()) {
      throw failures.get(0);
    }
  }

  private static Optional<CallFailure> failureOf(Calls calls, Calls.Call call) {
    try {
      calls.run(call);
      return Optional.empty();
    } catch (CallFailure e) {
      return Optional.of(e);
    } catch (RuntimeException | Error notBegun) {
      return Optional.of(new CallFailure(notBegun));
    }
  }
}
