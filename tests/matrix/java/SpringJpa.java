import jakarta.persistence.EntityManager;
import jakarta.persistence.EntityManagerFactory;
import java.sql.SQLException;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.annotation.Bean;
import org.springframework.orm.jpa.SharedEntityManagerCreator;
import org.springframework.orm.jpa.persistenceunit.PersistenceManagedTypes;

/** A Boot application with Spring Data JPA. */
final class SpringJpa extends SpringJdbc {
  @EnableAutoConfiguration(
      excludeName =
          "org.springframework.boot.data.jpa.autoconfigure.DataJpaRepositoriesAutoConfiguration")
  public static class Application {
    @Bean
    PersistenceManagedTypes entities() {
      return PersistenceManagedTypes.of(Aggregate.class.getName());
    }

    @Bean
    EntityManager entityManager(EntityManagerFactory factory) {
      return SharedEntityManagerCreator.createSharedEntityManager(factory);
    }
  }

  SpringJpa(String url) {
    super(url, Application.class);
  }

  @Override
  void savepoint(Runnable body) throws SQLException {
    // Spring cannot nest a JPA transaction.
    jdbcSavepoint(body);
  }

  @Override
  void change(String state) {
    context.getBean("entityManager", EntityManager.class).find(Aggregate.class, 1).state = state;
  }
}
