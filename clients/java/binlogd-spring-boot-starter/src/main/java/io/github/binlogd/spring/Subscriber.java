package io.github.binlogd.spring;

import io.github.binlogd.BinlogException;
import io.github.binlogd.Handler;
import io.github.binlogd.Subscription;
import java.lang.reflect.Method;
import java.util.List;
import java.util.stream.Stream;
import org.springframework.core.BridgeMethodResolver;
import org.springframework.util.ClassUtils;

/** A bean with {@link BinlogSubscriber}. */
record Subscriber(String bean, String durable, Subscription subscription) {

  static BinlogException refusal(String bean, String cause) {
    return new BinlogException("the @BinlogSubscriber bean '" + bean + "' " + cause);
  }

  /** Returns the handler's own implementations of the methods that the library gives work to. */
  List<Method> callbacks() {
    Class<?> type = subscription.declaringClass();
    List<Class<?>> kinds = List.of(Handler.class.getPermittedSubclasses());
    return kinds.stream()
        .filter(kind -> kind.isAssignableFrom(type))
        .flatMap(kind -> Stream.of(kind.getMethods()))
        .filter(method -> method.getExceptionTypes().length > 0)
        .map(method -> ClassUtils.getMostSpecificMethod(method, type))
        .map(BridgeMethodResolver::findBridgedMethod)
        .filter(method -> !kinds.contains(method.getDeclaringClass()))
        .toList();
  }
}
