package io.github.binlogd.spring;

import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.boot.context.event.ApplicationReadyEvent;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ApplicationListener;
import org.springframework.context.SmartLifecycle;

/**
 * Consumes from when the application's runners have ended until its context stops. As a lifecycle
 * of the last phase, it stops before any bean that a subscriber may need.
 */
final class SubscriberLifecycle
    implements SmartLifecycle, ApplicationListener<ApplicationReadyEvent> {
  private static final Logger log = LoggerFactory.getLogger(SubscriberLifecycle.class);

  private final ApplicationContext context;
  private final BinlogSubscribers subscribers;
  private final boolean enabled;
  private volatile boolean running;
  private boolean ready;
  private boolean consuming;

  SubscriberLifecycle(ApplicationContext context, BinlogSubscribers subscribers, boolean enabled) {
    this.context = context;
    this.subscribers = subscribers;
    this.enabled = enabled;
  }

  @Override
  public synchronized void start() {
    running = true;
    if (!enabled) {
      log.info("No changes are consumed, since binlogd.enabled is false");
    } else if (subscribers.durables().isEmpty()) {
      log.warn("No changes are consumed, since no @BinlogSubscriber is within the component scan");
    } else if (ready) {
      consume();
    } else {
      log.info("Changes will be consumed once the application is ready and its runners have ended");
    }
  }

  @Override
  public synchronized void onApplicationEvent(ApplicationReadyEvent event) {
    // The events of child contexts come here too.
    if (context.equals(event.getApplicationContext())) {
      ready = true;
      if (running && enabled && !subscribers.durables().isEmpty()) {
        consume();
      }
    }
  }

  @Override
  public synchronized void stop() {
    if (consuming) {
      subscribers.stop();
    }
    consuming = false;
    running = false;
  }

  @Override
  public boolean isRunning() {
    return running;
  }

  private void consume() {
    if (!consuming) {
      consuming = true;
      subscribers.start();
    }
  }
}
