package outferry.jpa;

import jakarta.persistence.EntityManager;
import java.util.Objects;
import org.hibernate.Session;
import outferry.NotInTransactionException;
import outferry.Transaction;

/**
 * The transaction of Hibernate's Session or EntityManager. It is flushed before each write, and
 * cleared when a handler fails. Database errors are Hibernate's own exceptions.
 */
public final class JpaTransaction implements Transaction {
  private final EntityManager entityManager;

  public JpaTransaction(EntityManager entityManager) {
    this.entityManager = Objects.requireNonNull(entityManager, "entityManager");
  }

  @Override
  public void requireOpen() {
    if (!entityManager.isOpen() || !entityManager.isJoinedToTransaction()) {
      throw new NotInTransactionException(
          "the EntityManager is not in a transaction that can commit; call this between"
              + " getTransaction().begin() and commit(), or in a @Transactional method, together"
              + " with your changes");
    }
  }

  @Override
  public <T> T withConnection(Work<T> work) {
    return entityManager.unwrap(Session.class).doReturningWork(work::run);
  }

  @Override
  public void flush() {
    entityManager.flush();
  }

  @Override
  public void discard() {
    entityManager.clear();
  }
}
