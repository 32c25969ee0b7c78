import java.sql.SQLException;
import java.util.Map;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ApplicationContext;
import org.springframework.jdbc.core.ConnectionCallback;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.annotation.Propagation;
import org.springframework.transaction.annotation.Transactional;
import outferry.Outbox;
import outferry.Outferry;
import outferry.Transaction;
import outferry.spring.SpringTransaction;

/** A Boot application with no JPA. */
class SpringJdbc extends Library {
  @EnableAutoConfiguration(
      excludeName = {
        "org.springframework.boot.hibernate.autoconfigure.HibernateJpaAutoConfiguration",
        "org.springframework.boot.data.jpa.autoconfigure.DataJpaRepositoriesAutoConfiguration"
      })
  public static class Application {}

  public static class Transactions {
    @Transactional
    public void required(Runnable body) {
      body.run();
    }

    @Transactional(readOnly = true)
    public void readOnly(Runnable body) {
      body.run();
    }

    @Transactional(propagation = Propagation.NESTED)
    public void nested(Runnable body) {
      body.run();
    }
  }

  final ApplicationContext context;
  private final SpringTransaction transaction;

  SpringJdbc(String url) {
    this(url, Application.class);
  }

  SpringJdbc(String url, Class<?> application) {
    Map<String, Object> properties =
        Map.of(
            "spring.datasource.url",
            url,
            "spring.datasource.hikari.maximum-pool-size",
            1,
            "logging.level.root",
            "warn");
    context =
        new SpringApplicationBuilder(application, Transactions.class).properties(properties).run();
    transaction = new SpringTransaction(context.getBean(PlatformTransactionManager.class));
  }

  @Override
  void transaction(Runnable body) {
    context.getBean(Transactions.class).required(body);
  }

  @Override
  void savepoint(Runnable body) throws SQLException {
    context.getBean(Transactions.class).nested(body);
  }

  @Override
  Outbox outbox(Outferry outferry) {
    return outferry.on(transaction);
  }

  @Override
  <T> T withConnection(Transaction.Work<T> work) {
    return context.getBean(JdbcTemplate.class).execute((ConnectionCallback<T>) work::run);
  }
}
