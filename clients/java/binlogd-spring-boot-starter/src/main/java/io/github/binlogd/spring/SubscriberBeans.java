package io.github.binlogd.spring;

import io.github.binlogd.BinlogException;
import io.github.binlogd.Handler;
import io.github.binlogd.Subscription;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.aop.scope.ScopedProxyUtils;
import org.springframework.aop.support.AopUtils;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.scheduling.annotation.Async;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/** Finds the subscribers of a context, and refuses those that would miss or lose changes. */
final class SubscriberBeans {
  private static final boolean HAS_TRANSACTIONS =
      ClassUtils.isPresent(
          "org.springframework.transaction.annotation.Transactional",
          SubscriberBeans.class.getClassLoader());

  private final ApplicationContext context;
  private final Supplier<String> defaultDurable;

  SubscriberBeans(ApplicationContext context, Supplier<String> defaultDurable) {
    this.context = context;
    this.defaultDurable = defaultDurable;
  }

  List<Subscriber> find() {
    List<String> beans = List.of(context.getBeanNamesForAnnotation(BinlogSubscriber.class));
    for (String bean : context.getBeanNamesForType(Handler.class)) {
      if (!beans.contains(bean)) {
        throw new BinlogException(
            "the bean '%s' is a binlogd handler that would get no changes; name its tables with"
                    .formatted(bean)
                + " @BinlogSubscriber(\"db.table\")");
      }
    }
    for (String bean : context.getBeanDefinitionNames()) {
      refuseAnnotatedMethods(context.getType(bean, false));
    }
    List<Subscriber> subscribers = new ArrayList<>();
    for (String bean : beans) {
      if (!ScopedProxyUtils.isScopedTarget(bean)) {
        Subscriber subscriber = describe(bean);
        check(subscriber);
        subscribers.add(subscriber);
      }
    }
    return subscribers;
  }

  /** Other starters put their annotation on a listener method, where ours would do nothing. */
  private static void refuseAnnotatedMethods(Class<?> type) {
    if (type == null || type.getName().startsWith("org.springframework.")) {
      return;
    }
    for (Method method : methodsOf(ClassUtils.getUserClass(type))) {
      if (method.isAnnotationPresent(BinlogSubscriber.class)
          && !AnnotatedElementUtils.hasAnnotation(method, Bean.class)) {
        throw new BinlogException(
            "@BinlogSubscriber is on %s.%s, which is no @Bean method; put it on a class that"
                    .formatted(method.getDeclaringClass().getName(), method.getName())
                + " implements TableHandler");
      }
    }
  }

  private static Method[] methodsOf(Class<?> type) {
    try {
      return ReflectionUtils.getAllDeclaredMethods(type);
    } catch (IllegalStateException namesAMissingClass) {
      return new Method[0];
    }
  }

  private Subscriber describe(String bean) {
    if (!(context.getBean(bean) instanceof Handler handler)) {
      throw Subscriber.refusal(
          bean, "must implement TableHandler, BatchHandler, TransactionHandler or CopyHandler");
    }
    BinlogSubscriber annotation = context.findAnnotationOnBean(bean, BinlogSubscriber.class);
    Class<?> type = ClassUtils.getUserClass(AopProxyUtils.ultimateTargetClass(handler));
    try {
      List<String> patterns = Stream.of(annotation.value()).map(this::resolve).toList();
      String durable = resolve(annotation.durable());
      return new Subscriber(
          bean,
          durable.isEmpty() ? defaultDurable.get() : durable,
          Subscription.of(handler, type, patterns));
    } catch (IllegalArgumentException e) {
      throw Subscriber.refusal(bean, "cannot be used: " + e.getMessage());
    }
  }

  private String resolve(String text) {
    return context.getEnvironment().resolveRequiredPlaceholders(text);
  }

  private void check(Subscriber subscriber) {
    Subscription subscription = subscriber.subscription();
    for (Method method : subscriber.callbacks()) {
      if (AnnotatedElementUtils.hasAnnotation(method, Async.class)
          || AnnotatedElementUtils.hasAnnotation(subscription.declaringClass(), Async.class)) {
        throw Subscriber.refusal(
            subscriber.bean(),
            "is @Async in %s, so a change would be acknowledged before it is handled; use"
                    .formatted(method.getName())
                + " binlogd.concurrency instead");
      }
      if (Modifier.isFinal(method.getModifiers())
          && AopUtils.isCglibProxy(subscription.handler())) {
        throw Subscriber.refusal(
            subscriber.bean(),
            "has a proxy, which cannot pass on calls of %s; remove its 'final'"
                .formatted(method.getName()));
      }
      if (HAS_TRANSACTIONS) {
        Rollbacks.require(context, subscriber, method);
      }
    }
  }
}
