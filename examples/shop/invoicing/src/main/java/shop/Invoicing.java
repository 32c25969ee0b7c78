package shop;

import jakarta.persistence.EntityManager;
import java.util.Locale;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.transaction.annotation.Transactional;
import outferry.Event;
import outferry.Message;
import outferry.Outbox;
import outferry.Outcome;
import tools.jackson.databind.json.JsonMapper;

/** Writes one invoice for each order, and publishes that it has. */
@SpringBootApplication
public class Invoicing {
  record Order(long order, int cents) {}

  private final Outbox outbox;
  private final EntityManager entities;
  private final JsonMapper json;

  Invoicing(Outbox outbox, EntityManager entities, JsonMapper json) {
    this.outbox = outbox;
    this.entities = entities;
    this.json = json;
  }

  public static void main(String[] arguments) {
    SpringApplication.run(Invoicing.class, arguments);
  }

  /**
   * Spring acknowledges the delivery once the transaction has committed, and gives it back after
   * any failure.
   */
  @RabbitListener(queues = "invoicing")
  @Transactional
  public void onOrder(org.springframework.amqp.core.Message delivery) {
    Message message = Message.fromRabbitmq(delivery);
    Outcome outcome =
        outbox.handleOnce(
            "invoicing", message, () -> invoice(json.readValue(message.payload(), Order.class)));
    System.out.println(outcome.name().toLowerCase(Locale.ROOT));
  }

  private void invoice(Order order) {
    Invoice invoice = new Invoice(order.order(), order.cents());
    entities.persist(invoice);
    outbox.publish(Event.of("invoices", order.order(), invoice).withType("invoice.written"));
  }
}
