import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.math.BigDecimal;
import java.sql.DriverManager;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import outferry.Event;
import outferry.Message;
import outferry.NotInTransactionException;
import outferry.Outbox;
import outferry.testing.OutboxExtension;

/** The bean that the starter provides, on the database that JDBC_URL names. */
final class StarterTest {
  /** Only Jackson can write this. */
  public static final class Order {
    public BigDecimal getTotal() {
      return new BigDecimal("0.100000000000000000010");
    }
  }

  private static final String URL = System.getenv("JDBC_URL");
  private static final SpringJpa SPRING = new SpringJpa(URL);
  private static final Outbox OUTBOX = SPRING.context.getBean(Outbox.class);

  @RegisterExtension
  final OutboxExtension events = new OutboxExtension(() -> DriverManager.getConnection(URL));

  private static void publish() {
    OUTBOX.publish(Event.of("t", 1, new Order()));
  }

  @Test
  void payloadsAreWrittenByTheApplicationsMapper() throws Exception {
    SPRING.transaction(StarterTest::publish);
    assertEquals(
        List.of("{\"total\":0.100000000000000000010}"),
        events.published().stream().map(Message::text).toList());
  }

  @Test
  void aReadOnlyTransactionIsRefused() {
    var transactions = SPRING.context.getBean(SpringJdbc.Transactions.class);
    assertThrows(
        NotInTransactionException.class, () -> transactions.readOnly(StarterTest::publish));
  }

  @Test
  void aCallbackMayPublishBeforeTheCommitButNotAfterIt() throws Exception {
    var callbacks =
        new TransactionSynchronization() {
          @Override
          public void beforeCommit(boolean readOnly) {
            publish();
          }

          @Override
          public void afterCommit() {
            publish();
          }
        };
    assertThrows(
        NotInTransactionException.class,
        () ->
            SPRING.transaction(
                () -> TransactionSynchronizationManager.registerSynchronization(callbacks)));
    assertEquals(1, events.published().size());
  }
}
