package io.github.binlogd.internal.row;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.annotation.JsonAlias;
import com.fasterxml.jackson.annotation.JsonAutoDetect;
import com.fasterxml.jackson.annotation.JsonIgnore;
import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.annotation.JsonIncludeProperties;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonUnwrapped;
import com.fasterxml.jackson.databind.Module;
import com.fasterxml.jackson.databind.module.SimpleModule;
import io.github.binlogd.MayBeAbsent;
import io.github.binlogd.RowMappingException;
import io.github.binlogd.TableName;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RowMapperTest {
  private static final TableName TABLE = new TableName("shop", "orders");
  private final RowMapper mapper = new RowMapper(ZoneOffset.UTC, List.of());

  record Order(long id, String addressLine1, String userId) {}

  record Renamed(@JsonProperty("user_id") @JsonAlias("uid") String owner, @JsonIgnore int cached) {}

  record Later(long id, @MayBeAbsent String note, @MayBeAbsent Optional<Integer> rank) {}

  @MayBeAbsent
  record Partial(long id, String note) {}

  record Checked(int total) {
    Checked {
      if (total < 0) {
        throw new IllegalStateException("negative");
      }
    }
  }

  static class Entity {
    private long id;

    long id() {
      return id;
    }
  }

  static class Bean extends Entity {
    static int instances;
    final List<String> notes = new ArrayList<>();
    transient String cached;
    @MayBeAbsent String colour = "unknown";
    private String eTag;

    public void setETag(String eTag) {
      this.eTag = "set " + eTag;
    }
  }

  private <T> T read(Class<T> type, String... images) {
    return mapper
        .<T>reader(type)
        .read(Stream.of(images).map(image -> Json.of(image.replace('\'', '"'))).toList(), TABLE);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "{'id': 1, 'address_line_1': 'a', 'user_id': 'u', 'other': {'id': 2}}",
        "{'USER_ID': 'u', 'address_line1': 'a', 'ID': 1}",
        "{'Id': 1, 'addressLine1': 'a', 'userID': 'u'}"
      })
  void matchesColumnsWhateverTheirCaseAndUnderscores(String row) {
    assertThat(read(Order.class, row)).isEqualTo(new Order(1, "a", "u"));
  }

  @Test
  void refusesAMissingColumn() {
    assertThatThrownBy(() -> read(Order.class, "{'id': 1, 'user_id': 'u'}"))
        .isInstanceOf(RowMappingException.class)
        .hasMessageContainingAll("shop.orders", "Order.addressLine1", "@MayBeAbsent");
    assertThatThrownBy(() -> read(Bean.class, "{'e_tag': 'x'}")).hasMessageContaining("Bean.id");
  }

  @Test
  void allowsAMissingColumnWhereAsked() {
    assertThat(read(Later.class, "{'id': 1}")).isEqualTo(new Later(1, null, Optional.empty()));
    assertThat(read(Partial.class, "{'id': 1}")).isEqualTo(new Partial(1, null));
    assertThatThrownBy(() -> read(Partial.class, "{'note': 'n'}"))
        .hasMessageContaining("Partial.id");
  }

  @Test
  void refusesToChooseBetweenTwoColumns() {
    String row = "{'id': 1, 'address_line1': 'a', 'userid': 'x', 'user_id': 'u'}";
    assertThatThrownBy(() -> read(Order.class, row))
        .hasMessageContainingAll("userid and user_id", "@JsonProperty");
    assertThat(read(Renamed.class, row)).isEqualTo(new Renamed("u", 0));
    assertThat(read(Renamed.class, "{'uid': 'old', 'cached': 3}")).isEqualTo(new Renamed("old", 0));
  }

  @Test
  void fillsABeanThroughSettersAndFields() {
    Bean bean =
        read(Bean.class, "{'id': 7, 'e_tag': 'x', 'cached': 'c', 'notes': ['n'], 'instances': 3}");
    assertThat(bean.id()).isEqualTo(7);
    assertThat(bean.eTag).isEqualTo("set x");
    assertThat(bean.colour).isEqualTo("unknown");
    assertThat(bean.cached).isNull();
    assertThat(bean.notes).isEmpty();
    assertThat(Bean.instances).isZero();
  }

  static class Account {
    private String password;
    private boolean isDeleted;

    @JsonProperty(access = JsonProperty.Access.READ_ONLY)
    long id;

    @JsonIgnore
    public String getPassword() {
      return password;
    }

    public void setDeleted(boolean deleted) {
      isDeleted = deleted;
    }

    public boolean isDeleted() {
      return isDeleted;
    }

    public String getDisplayName() {
      return "account " + id;
    }
  }

  record HiddenByGetter(long id, long total) {
    @JsonIgnore
    public boolean isTotal() {
      return total > 0;
    }
  }

  record HiddenByAccessor(long id, long total) {
    @JsonIgnore
    @Override
    public long total() {
      return total;
    }
  }

  @JsonIgnoreProperties(value = "total", allowGetters = true)
  record HiddenByName(long id, long total) {}

  static class Totalled {
    long id;
    long total;

    @Override
    public String toString() {
      return "[id=" + id + ", total=" + total + "]";
    }
  }

  @JsonIgnoreProperties("total")
  static class BeanHiddenByName extends Totalled {}

  @JsonIncludeProperties("id")
  static class BeanShownByName extends Totalled {}

  @JsonAutoDetect(fieldVisibility = JsonAutoDetect.Visibility.NONE)
  static class BeanWithoutFields extends Totalled {}

  @ParameterizedTest
  @ValueSource(
      classes = {
        HiddenByGetter.class,
        HiddenByAccessor.class,
        HiddenByName.class,
        BeanHiddenByName.class,
        BeanShownByName.class,
        BeanWithoutFields.class
      })
  void fillsAPropertyThatIsHiddenFromOutput(Class<?> type) {
    assertThat(read(type, "{'id': 7, 'total': 5}").toString()).endsWith("[id=7, total=5]");
  }

  @ParameterizedTest
  @ValueSource(strings = {"is_deleted", "deleted"})
  void fillsAnEntityThatIsAnnotatedForOutput(String flag) {
    Account account = read(Account.class, "{'id': 7, 'password': 'p', '" + flag + "': 1}");
    assertThat(List.of(account.id, account.getPassword(), account.isDeleted()))
        .containsExactly(7L, "p", true);
  }

  record Twins(String userId, @MayBeAbsent String userid) {}

  @Test
  void refusesToChooseBetweenTwoProperties() {
    assertThatThrownBy(() -> read(Twins.class, "{'user_id': 'u'}"))
        .hasMessageContainingAll("Twins.userId", "Twins.userid");
  }

  @Test
  void takesOnlyTheMissingColumnsFromTheNextImage() {
    String[] images = {"{'user_id': null}", "{'id': 1, 'address_line1': 'a', 'user_id': 'old'}"};
    assertThat(read(Order.class, images)).isEqualTo(new Order(1, "a", null));
    Map<?, ?> map = read(Map.class, images);
    assertThat(map.toString()).isEqualTo("{user_id=null, id=1, address_line1=a}");
    assertThat(map.get("id")).isEqualTo(1L);
  }

  @Test
  void passesOnWhatTheRowTypeThrows() {
    assertThatThrownBy(() -> read(Checked.class, "{'total': -1}"))
        .isInstanceOf(RowMappingException.class)
        .hasRootCauseMessage("negative");
  }

  @Test
  void letsAModuleReplaceAWayOfReading() {
    Module module =
        new SimpleModule()
            .addDeserializer(String.class, new Scalar<>(String.class, "text", parser -> "own"));
    RowReader<Partial> reader =
        new RowMapper(ZoneOffset.UTC, List.of(module)).reader(Partial.class);
    assertThat(reader.read(Json.of("{\"id\": 1, \"note\": \"n\"}"), TABLE))
        .isEqualTo(new Partial(1, "own"));
  }

  record AbsentPrimitive(@MayBeAbsent int id) {}

  record Abstract(Runnable task) {}

  record Unsupported(java.time.Period period) {}

  record Empty() {}

  static class Unwrapped {
    long id;
    @JsonUnwrapped Entity entity;
  }

  static class NoConstructor {
    int id;

    NoConstructor(int id, int other) {
      this.id = id + other;
    }
  }

  @ParameterizedTest
  @ValueSource(
      classes = {
        String.class,
        List.class,
        Runnable.class,
        java.util.TreeMap.class,
        AbsentPrimitive.class,
        Abstract.class,
        Unsupported.class,
        Empty.class,
        Unwrapped.class,
        NoConstructor.class
      })
  void refusesATypeThatNoRowCouldFill(Class<?> type) {
    assertThatThrownBy(() -> mapper.reader(type))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContaining(type.getName());
  }
}
