package io.github.binlogd.internal.flow;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;

/** The threads of one consumer. */
public final class Threads implements AutoCloseable {
  private final String prefix;
  private final Set<Thread> all = ConcurrentHashMap.newKeySet();
  // A renewal can wait for NATS, and must not hold up the timer that ends the hold meanwhile.
  private final ScheduledThreadPoolExecutor timer;
  private final ScheduledThreadPoolExecutor renewer;
  private final ScheduledThreadPoolExecutor watcher;
  private final ThreadPoolExecutor workers;

  public Threads(String consumer, int concurrency) {
    prefix = "binlogd-" + consumer;
    timer = scheduler("timer");
    renewer = scheduler("renewer");
    watcher = scheduler("watcher");
    workers =
        new ThreadPoolExecutor(
            concurrency,
            concurrency,
            1,
            TimeUnit.MINUTES,
            new LinkedBlockingQueue<>(),
            factory("worker"));
    workers.allowCoreThreadTimeOut(true);
  }

  /** Makes the thread that takes the turns. It is the one that {@link #close} does not await. */
  public Thread newMain(Runnable task) {
    return newThread(prefix, task);
  }

  public ScheduledExecutorService timer() {
    return timer;
  }

  public ScheduledExecutorService renewer() {
    return renewer;
  }

  public ScheduledExecutorService watcher() {
    return watcher;
  }

  public Executor workers() {
    return workers;
  }

  public boolean includeCurrent() {
    return all.contains(Thread.currentThread());
  }

  @Override
  public void close() {
    timer.shutdownNow();
    renewer.shutdownNow();
    watcher.shutdownNow();
    workers.shutdownNow();
    all.stream().filter(thread -> !thread.equals(Thread.currentThread())).forEach(Threads::join);
  }

  @SuppressWarnings("ThreadJoinLoop") // it is such a loop, without Guava
  private static void join(Thread thread) {
    while (true) {
      try {
        thread.join();
        return;
      } catch (InterruptedException stray) {
        // It was meant for a handler that has returned.
      }
    }
  }

  private ScheduledThreadPoolExecutor scheduler(String role) {
    var scheduler =
        new ScheduledThreadPoolExecutor(1, factory(role), new ThreadPoolExecutor.DiscardPolicy());
    scheduler.setRemoveOnCancelPolicy(true);
    return scheduler;
  }

  private ThreadFactory factory(String role) {
    var count = new AtomicInteger();
    return task -> newThread(prefix + "-" + role + "-" + count.incrementAndGet(), task);
  }

  private Thread newThread(String name, Runnable task) {
    all.removeIf(thread -> thread.getState() == Thread.State.TERMINATED);
    Thread thread = new Thread(task, name);
    thread.setDaemon(false);
    all.add(thread);
    return thread;
  }
}
