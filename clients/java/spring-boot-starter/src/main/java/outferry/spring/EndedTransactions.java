package outferry.spring;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import javax.sql.DataSource;
import org.springframework.transaction.TransactionExecution;
import org.springframework.transaction.TransactionExecutionListener;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/**
 * Knows the transactions that have ended but are still bound to their threads. Spring reports such
 * a transaction as active while its after-commit callbacks run, yet a write made there commits
 * separately or not at all.
 */
final class EndedTransactions implements TransactionExecutionListener {
  private final DataSource dataSource;
  private final Set<Object> connectionHolders = ConcurrentHashMap.newKeySet();

  EndedTransactions(DataSource dataSource) {
    this.dataSource = dataSource;
  }

  boolean includesCurrent() {
    Object holder = TransactionSynchronizationManager.getResource(dataSource);
    return holder != null && connectionHolders.contains(holder);
  }

  @Override
  public void beforeCommit(TransactionExecution transaction) {
    mark(transaction, true);
  }

  @Override
  public void beforeRollback(TransactionExecution transaction) {
    mark(transaction, true);
  }

  @Override
  public void afterCommit(TransactionExecution transaction, Throwable failure) {
    mark(transaction, false);
  }

  @Override
  public void afterRollback(TransactionExecution transaction, Throwable failure) {
    mark(transaction, false);
  }

  private void mark(TransactionExecution transaction, boolean isEnding) {
    Object holder = TransactionSynchronizationManager.getResource(dataSource);
    // A savepoint is reported too, but is no new transaction.
    if (holder == null || !transaction.isNewTransaction()) {
      return;
    }
    if (isEnding) {
      connectionHolders.add(holder);
    } else {
      connectionHolders.remove(holder);
    }
  }
}
