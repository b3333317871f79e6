package io.github.binlogd.internal.flow;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/** A flag that is raised once, and that ends the sleep of those who wait on it. */
public final class Signal implements AutoCloseable {
  private final CountDownLatch raised = new CountDownLatch(1);
  private final List<Runnable> listeners = new CopyOnWriteArrayList<>();
  private final List<Signal> sources;
  private final Runnable follow = this::raise;

  /** Makes a signal that is also raised by any of the sources, until it is closed. */
  public Signal(Signal... sources) {
    this.sources = List.of(sources);
    for (Signal source : sources) {
      source.onRaise(follow);
    }
  }

  public void raise() {
    if (!isRaised()) {
      raised.countDown();
      listeners.forEach(Runnable::run);
    }
  }

  public boolean isRaised() {
    return raised.getCount() == 0;
  }

  /** Adds a listener, which must be quick and bear being run twice. */
  public void onRaise(Runnable listener) {
    listeners.add(listener);
    if (isRaised()) {
      listener.run();
    }
  }

  /** Returns true after the whole pause, or false as soon as the signal is raised. */
  public boolean sleep(Duration pause) {
    Moment end = Moment.after(pause);
    while (true) {
      try {
        return !raised.await(end.remaining().toNanos(), TimeUnit.NANOSECONDS);
      } catch (InterruptedException stray) {
        // It was meant for a handler that has returned.
      }
    }
  }

  @Override
  public void close() {
    for (Signal source : sources) {
      source.listeners.remove(follow);
    }
  }
}
