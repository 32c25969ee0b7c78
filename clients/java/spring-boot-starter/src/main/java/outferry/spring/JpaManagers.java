package outferry.spring;

import javax.sql.DataSource;
import org.springframework.orm.jpa.EntityManagerHolder;
import org.springframework.orm.jpa.JpaTransactionManager;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** Holds every use of JPA's classes, so that an application without them never loads any. */
final class JpaManagers {
  private JpaManagers() {}

  /** Returns null for another kind of manager. */
  static DataSource dataSourceOf(PlatformTransactionManager manager) {
    return manager instanceof JpaTransactionManager jpa ? jpa.getDataSource() : null;
  }

  /** Detaches the entities of the current transaction, if the manager is JPA's. */
  static void clear(PlatformTransactionManager manager) {
    if (manager instanceof JpaTransactionManager jpa
        && TransactionSynchronizationManager.getResource(jpa.getResourceFactory())
            instanceof EntityManagerHolder holder) {
      holder.getEntityManager().clear();
    }
  }
}
