import jakarta.persistence.EntityManager;
import jakarta.persistence.EntityManagerFactory;
import jakarta.persistence.PersistenceConfiguration;
import org.hibernate.Session;
import outferry.Outbox;
import outferry.Outferry;
import outferry.Transaction;
import outferry.jpa.JpaTransaction;

final class Hibernate extends Library {
  private final EntityManagerFactory factory;
  private EntityManager entities;

  Hibernate(String url) {
    factory =
        new PersistenceConfiguration("agent")
            .managedClass(Aggregate.class)
            .property(PersistenceConfiguration.JDBC_URL, url)
            .property("hibernate.connection.autocommit", true)
            .createEntityManagerFactory();
    entities = factory.createEntityManager();
  }

  @Override
  void transaction(Runnable body) {
    factory.runInTransaction(
        opened -> {
          entities = opened;
          body.run();
        });
  }

  @Override
  Outbox outbox(Outferry outferry) {
    return outferry.on(new JpaTransaction(entities));
  }

  @Override
  <T> T withConnection(Transaction.Work<T> work) {
    return entities.unwrap(Session.class).doReturningWork(work::run);
  }

  @Override
  void change(String state) {
    entities.find(Aggregate.class, 1).state = state;
  }
}
