package io.github.binlogd.spring;

import io.github.binlogd.Handler;
import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.springframework.stereotype.Component;

/**
 * Leads the changes of some tables to a {@link Handler}. It goes on the handler's class, which it
 * makes a component, or on a {@code @Bean} method.
 */
@Component
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.TYPE, ElementType.METHOD})
public @interface BinlogSubscriber {
  /** The tables, each as db.table, where * stands for any run of characters. ${...} is resolved. */
  String[] value();

  /**
   * The durable that keeps this subscriber's place, which is {@code binlogd.name} by default.
   * Subscribers of one durable get their changes in one order, and no change goes to two of them.
   * ${...} is resolved.
   */
  String durable() default "";
}
