package io.github.binlogd.internal.flow;

import io.github.binlogd.Status;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.TreeMap;

/** Collects what a consumer's threads have to say for its {@link Status}. */
public final class StatusBoard {
  private Status.State state = Status.State.NEW;
  private Optional<String> problem = Optional.empty();
  private OptionalLong pending = OptionalLong.empty();
  private boolean copiesReady;
  private Optional<String> copyProblem = Optional.empty();
  private Optional<String> hangingCall = Optional.empty();

  /** Why each failing call has failed, by the sequence of its first message. */
  private final NavigableMap<Long, String> retries = new TreeMap<>();

  public StatusBoard(boolean hasCopies) {
    copiesReady = !hasCopies;
  }

  public synchronized Status status() {
    if (state != Status.State.RUNNING) {
      return new Status(state, problem, pending, copiesReady);
    }
    if (retries.isEmpty()) {
      return new Status(state, hangingCall.or(() -> copyProblem), pending, copiesReady);
    }
    return new Status(
        Status.State.RETRYING, Optional.of(retries.firstEntry().getValue()), pending, copiesReady);
  }

  public synchronized void enter(Status.State state) {
    this.state = state;
    problem = Optional.empty();
  }

  public synchronized void enter(Status.State state, String problem) {
    this.state = state;
    this.problem = Optional.of(problem);
  }

  public synchronized void pending(long messages) {
    pending = OptionalLong.of(messages);
  }

  public synchronized void copiesReady(boolean ready) {
    copiesReady = ready;
  }

  public synchronized void copyProblem(Optional<String> problem) {
    copyProblem = problem;
  }

  public synchronized void hangingCall(Optional<String> problem) {
    hangingCall = problem;
  }

  public synchronized void retrying(long sequence, String problem) {
    if (state == Status.State.WAITING) {
      enter(Status.State.RUNNING); // it has had a message
    }
    retries.put(sequence, problem);
  }

  public synchronized void noLongerRetrying(long sequence) {
    retries.remove(sequence);
  }

  /** Notes that all messages before this one have been dealt with, by any instance. */
  public synchronized void reached(long sequence) {
    retries.headMap(sequence).clear();
  }

  public synchronized void retryingNothing() {
    retries.clear();
  }
}
