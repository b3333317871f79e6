package io.github.binlogd.spring;

import java.lang.reflect.Method;
import java.util.stream.Stream;
import org.springframework.context.ApplicationContext;
import org.springframework.core.KotlinDetector;
import org.springframework.transaction.annotation.AnnotationTransactionAttributeSource;
import org.springframework.transaction.interceptor.TransactionAttribute;
import org.springframework.transaction.interceptor.TransactionAttributeSource;

/**
 * Refuses a {@code @Transactional} method whose failure would not roll back. It would commit a mark
 * without its change, and the next attempt would take that change for a repeat.
 */
final class Rollbacks {
  private Rollbacks() {}

  static void require(ApplicationContext context, Subscriber subscriber, Method method) {
    Class<?> type = subscriber.subscription().declaringClass();
    var sources = context.getBeanProvider(TransactionAttributeSource.class);
    TransactionAttribute transaction =
        sources
            .getIfUnique(AnnotationTransactionAttributeSource::new)
            .getTransactionAttribute(method, type);
    if (transaction == null) {
      return;
    }
    if (sources.stream().findAny().isEmpty()) {
      throw Subscriber.refusal(
          subscriber.bean(),
          "is @Transactional, but the application manages no transactions; give it a DataSource,"
              + " or a transaction manager and @EnableTransactionManagement");
    }
    if (mayThrowChecked(method) && !transaction.rollbackOn(new Exception())) {
      throw Subscriber.refusal(
          subscriber.bean(),
          "would commit when %s throws a checked exception, and so apply a part of a change; write"
                  .formatted(method.getName())
              + " @Transactional(rollbackFor = Exception.class)");
    }
  }

  private static boolean mayThrowChecked(Method method) {
    return KotlinDetector.isKotlinType(method.getDeclaringClass())
        || Stream.of(method.getExceptionTypes())
            .anyMatch(thrown -> !RuntimeException.class.isAssignableFrom(thrown));
  }
}
