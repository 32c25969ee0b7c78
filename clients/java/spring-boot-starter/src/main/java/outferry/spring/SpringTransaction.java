package outferry.spring;

import java.sql.SQLException;
import javax.sql.DataSource;
import org.springframework.dao.DataAccessException;
import org.springframework.jdbc.UncategorizedSQLException;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.jdbc.support.SQLExceptionSubclassTranslator;
import org.springframework.jdbc.support.SQLExceptionTranslator;
import org.springframework.transaction.ConfigurableTransactionManager;
import org.springframework.transaction.IllegalTransactionStateException;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.support.DefaultTransactionDefinition;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.util.ClassUtils;
import outferry.NotInTransactionException;
import outferry.Transaction;

/**
 * Whichever transaction the calling thread has with one transaction manager. Threads may share it.
 * Database errors are Spring's DataAccessExceptions.
 */
public final class SpringTransaction implements Transaction {
  private static final TransactionDefinition MANDATORY =
      new DefaultTransactionDefinition(TransactionDefinition.PROPAGATION_MANDATORY);
  private static final boolean HAS_JPA =
      isPresent("org.springframework.orm.jpa.JpaTransactionManager")
          && isPresent("jakarta.persistence.EntityManager");

  private final PlatformTransactionManager manager;
  private final DataSource dataSource;
  private final EndedTransactions ended;
  private final SQLExceptionTranslator translator = new SQLExceptionSubclassTranslator();

  /**
   * Adds a listener to the manager, so make one instance for each manager, at start-up.
   *
   * @param manager a DataSourceTransactionManager, a JdbcTransactionManager or a
   *     JpaTransactionManager
   */
  public SpringTransaction(PlatformTransactionManager manager) {
    this.manager = manager;
    dataSource = dataSourceOf(manager);
    ended = new EndedTransactions(dataSource);
    ((ConfigurableTransactionManager) manager).addListener(ended);
  }

  @Override
  public void requireOpen() {
    manager.commit(join());
    if (ended.includesCurrent()) {
      throw new NotInTransactionException(
          "the transaction has ended or is ending; publish before that, as from"
              + " @TransactionalEventListener(phase = BEFORE_COMMIT)");
    }
    if (TransactionSynchronizationManager.isCurrentTransactionReadOnly()) {
      throw new NotInTransactionException(
          "the transaction is read-only; remove readOnly from its @Transactional");
    }
  }

  @Override
  public <T> T withConnection(Work<T> work) {
    if (!(TransactionSynchronizationManager.getResource(dataSource)
        instanceof ConnectionHolder holder)) {
      throw new NotInTransactionException(
          "the transaction manager shares no JDBC connection; give it a JpaDialect that does, such"
              + " as Hibernate's");
    }
    try {
      return work.run(holder.getConnection());
    } catch (SQLException error) {
      DataAccessException translated = translator.translate("outferry", null, error);
      throw translated == null
          ? new UncategorizedSQLException("outferry", null, error)
          : translated;
    }
  }

  @Override
  public void flush() {
    TransactionStatus status = join();
    try {
      status.flush();
    } finally {
      manager.commit(status);
    }
  }

  @Override
  public void discard() {
    if (HAS_JPA) {
      JpaManagers.clear(manager);
    }
  }

  /** Takes part in the current transaction. Committing the result only ends that taking part. */
  private TransactionStatus join() {
    try {
      return manager.getTransaction(MANDATORY);
    } catch (IllegalTransactionStateException none) {
      throw new NotInTransactionException(
          "this thread has no transaction with the outbox's transaction manager; call this from the"
              + " @Transactional method that makes your changes. The annotation has no effect on a"
              + " private method, or on a call from the same bean");
    }
  }

  private static DataSource dataSourceOf(PlatformTransactionManager manager) {
    DataSource found = null;
    if (manager instanceof DataSourceTransactionManager jdbc) {
      found = jdbc.getDataSource();
    } else if (HAS_JPA) {
      found = JpaManagers.dataSourceOf(manager);
    }
    if (found == null) {
      throw new IllegalArgumentException(
          "outferry needs a DataSourceTransactionManager or a JpaTransactionManager that has a"
              + " DataSource, and was given a "
              + manager.getClass().getName());
    }
    return found;
  }

  private static boolean isPresent(String className) {
    return ClassUtils.isPresent(className, SpringTransaction.class.getClassLoader());
  }
}
