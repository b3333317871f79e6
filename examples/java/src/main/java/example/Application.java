package example;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;

/**
 * Keeps each customer's total of shop.orders in the database "reports". It reads this table, which
 * must be empty when the environment starts:
 *
 * <pre>
 * CREATE TABLE shop.orders (
 *   id BIGINT PRIMARY KEY, customer_id BIGINT UNSIGNED NOT NULL, total DECIMAL(12, 2) NOT NULL)
 * </pre>
 *
 * <p>Run it with {@code SPRING_DATASOURCE_USERNAME=... SPRING_DATASOURCE_PASSWORD=... mvn
 * spring-boot:run}.
 */
@SpringBootApplication
public class Application {
  public static void main(String[] args) {
    SpringApplication.run(Application.class, args);
  }
}
