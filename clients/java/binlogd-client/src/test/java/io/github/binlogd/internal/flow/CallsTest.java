package io.github.binlogd.internal.flow;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;

class CallsTest {
  private final Signal abort = new Signal();
  private final Calls calls = new Calls(abort);

  @Test
  void anErrorIsAFailureWhoseMessageQuotesNothing() {
    assertThatThrownBy(
            () ->
                calls.run(
                    () -> {
                      throw new AssertionError("card 4111");
                    }))
        .isInstanceOf(CallFailure.class)
        .hasMessage("java.lang.AssertionError");
  }

  @Test
  void aStrayInterruptIsCleared() throws CallFailure {
    calls.run(() -> Thread.currentThread().interrupt());
    assertThat(Thread.interrupted()).isFalse();
  }

  @Test
  void aCallThatSwallowsItsInterruptDoesNotCount() {
    var wasInterrupted = new AtomicBoolean();
    Calls.Call swallowing =
        () -> {
          abort.raise();
          wasInterrupted.set(Thread.interrupted());
        };
    assertThatThrownBy(() -> calls.run(swallowing))
        .isInstanceOf(CallFailure.class)
        .hasCauseInstanceOf(InterruptedException.class);
    assertThat(wasInterrupted).isTrue();
    assertThatThrownBy(() -> calls.run(() -> {})).isInstanceOf(TransientException.class);
  }

  @Test
  void noCallBeginsWithoutTheHold() {
    assertThatThrownBy(() -> new Calls(abort, () -> false).run(() -> {}))
        .isInstanceOf(TransientException.class);
  }
}
