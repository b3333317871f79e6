package io.github.binlogd.internal.durable;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonSetter;
import com.fasterxml.jackson.annotation.Nulls;

/**
 * A table's entry in the {@link Ledger}.
 *
 * @param wanted until a snapshot has made the table right
 * @param isNew that it has never been right
 * @param snapshot the one under way, or the empty text
 * @param since the mark of that snapshot's begin
 * @param again that the table has become stale since
 * @param unselected while binlogd does not publish the table, which is then wanted and new too
 */
@JsonInclude(JsonInclude.Include.NON_DEFAULT)
public record CopiedTable(
    boolean wanted,
    @JsonProperty("new") boolean isNew,
    @JsonSetter(nulls = Nulls.AS_EMPTY) String snapshot,
    @JsonSetter(nulls = Nulls.AS_EMPTY) String since,
    boolean again,
    boolean unselected) {
  public static final CopiedTable WHOLE = new CopiedTable(false, false, "", "", false, false);
  public static final CopiedTable UNCOPIED = new CopiedTable(true, true, "", "", false, false);

  /** It has no snapshot, since the end of one that was under way must not sweep. */
  public static final CopiedTable UNSELECTED = new CopiedTable(true, true, "", "", false, true);

  public CopiedTable want() {
    return new CopiedTable(true, isNew, snapshot, since, !snapshot.isEmpty(), unselected);
  }

  public CopiedTable select() {
    return new CopiedTable(wanted, isNew, snapshot, since, again, false);
  }

  public CopiedTable begin(String id, String mark) {
    return new CopiedTable(wanted, isNew, id, mark, false, unselected);
  }

  public CopiedTable end(boolean complete) {
    return new CopiedTable(
        complete ? again : wanted, isNew && !complete, "", "", false, unselected);
  }
}
