package io.github.binlogd.internal.dispatch;

import io.github.binlogd.Change;
import io.github.binlogd.Notice;
import io.github.binlogd.internal.flow.CallFailure;
import io.github.binlogd.internal.flow.Calls;

/** A receiver that can take notices. */
public interface NoticeReceiver extends Receiver {
  /**
   * Takes one.
   *
   * @param stream as {@link Change#stream}
   */
  void receive(Notice notice, String stream, Calls calls) throws CallFailure;
}
