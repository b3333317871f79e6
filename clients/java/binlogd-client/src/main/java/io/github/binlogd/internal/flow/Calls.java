package io.github.binlogd.internal.flow;

import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;

/** Runs the program's code, on any number of threads, and interrupts it when it has to end. */
public final class Calls {
  /** A call of the program's code. */
  public interface Call {
    void run() throws Exception;
  }

  private final Signal abort;
  private final BooleanSupplier isHeld;
  private final Set<Thread> running = new HashSet<>();

  /** Makes calls that need no hold. */
  public Calls(Signal abort) {
    this(abort, () -> true);
  }

  /**
   * Makes calls for a turn.
   *
   * @param abort interrupts those that are running, and lets no other begin
   * @param isHeld is asked before each call
   */
  public Calls(Signal abort, BooleanSupplier isHeld) {
    this.abort = abort;
    this.isHeld = isHeld;
    abort.onRaise(this::interrupt);
  }

  /** Fails if no more calls may begin. */
  public void requireAllowed() {
    if (!isHeld.getAsBoolean() || abort.isRaised()) {
      throw ended();
    }
  }

  /**
   * Makes a call, and leaves the thread's interrupt flag clear. One that was interrupted fails even
   * if it returns, since much code answers an interrupt by returning with its work undone.
   */
  public void run(Call call) throws CallFailure {
    enter();
    Throwable failure = null;
    try {
      call.run();
    } catch (Throwable thrown) {
      failure = thrown;
    }
    if (!exit() && failure == null) {
      failure = new InterruptedException("the call was interrupted, so it does not count");
    }
    if (failure != null) {
      throw new CallFailure(failure);
    }
  }

  /** As {@link #run}, for a call with a result. */
  public <T> T get(Callable<T> call) throws CallFailure {
    var result = new AtomicReference<T>();
    run(() -> result.set(call.call()));
    return result.get();
  }

  private void enter() {
    requireAllowed();
    synchronized (this) {
      if (abort.isRaised()) {
        throw ended();
      }
      running.add(Thread.currentThread());
    }
  }

  /** Returns false if the call was interrupted. */
  private synchronized boolean exit() {
    boolean undisturbed = running.remove(Thread.currentThread());
    Thread.interrupted(); // the NATS client drops what an interrupted thread publishes
    return undisturbed;
  }

  private synchronized void interrupt() {
    running.forEach(Thread::interrupt);
    running.clear();
  }

  private static TransientException ended() {
    return new TransientException("the event may have passed to another instance");
  }
}
