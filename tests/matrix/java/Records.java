import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.ConnectionFactory;
import com.sun.net.httpserver.HttpServer;
import io.nats.client.Nats;
import io.nats.client.PullSubscribeOptions;
import java.io.PrintStream;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.springframework.amqp.rabbit.connection.CachingConnectionFactory;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import outferry.Message;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.Jedis;
import tools.jackson.databind.json.JsonMapper;

/**
 * {@code Records READER ADDRESS TOPIC COUNT} prints the messages that a broker's own library
 * delivers.
 */
public final class Records {
  private final PrintStream output = new PrintStream(System.out, true, UTF_8);
  private final String address;
  private final String topic;
  private int left;

  private Records(String address, String topic, int count) {
    this.address = address;
    this.topic = topic;
    left = count;
  }

  public static void main(String[] arguments) throws Exception {
    var records = new Records(arguments[1], arguments[2], Integer.parseInt(arguments[3]));
    // Libraries log to standard output, which carries the messages.
    System.setOut(System.err);
    // The libraries' threads would keep a failed program alive.
    Thread.setDefaultUncaughtExceptionHandler(
        (thread, error) -> {
          System.err.println(error);
          Runtime.getRuntime().halt(1);
        });
    switch (arguments[0]) {
      case "kafka" -> records.kafka();
      case "rabbitmq" -> records.rabbitmq();
      case "rabbitmq-spring" -> records.springAmqp();
      case "nats" -> records.nats();
      case "redis" -> records.redis();
      default -> records.webhook();
    }
  }

  private void print(Message message) {
    output.println(JsonMapper.shared().writeValueAsString(message));
    if (--left == 0) {
      Runtime.getRuntime().halt(0);
    }
  }

  private void kafka() {
    Map<String, Object> settings =
        Map.of("bootstrap.servers", address, "group.id", topic, "auto.offset.reset", "earliest");
    try (var consumer =
        new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
      consumer.subscribe(List.of(topic));
      while (true) {
        consumer.poll(Duration.ofSeconds(1)).forEach(record -> print(Message.fromKafka(record)));
      }
    }
  }

  private ConnectionFactory amqp() throws Exception {
    var factory = new ConnectionFactory();
    factory.setUri(address.replaceAll("/$", ""));
    return factory;
  }

  private void rabbitmq() throws Exception {
    amqp()
        .newConnection()
        .createChannel()
        .basicConsume(
            topic, true, (tag, delivery) -> print(Message.fromRabbitmq(delivery)), tag -> {});
  }

  private void springAmqp() throws Exception {
    var template = new RabbitTemplate(new CachingConnectionFactory(amqp()));
    while (true) {
      print(Message.fromRabbitmq(template.receive(topic)));
    }
  }

  private void nats() throws Exception {
    var subscription =
        Nats.connect(address)
            .jetStream()
            .subscribe(topic, PullSubscribeOptions.builder().durable("reader").build());
    subscription
        .fetch(left, Duration.ofSeconds(10))
        .forEach(message -> print(Message.fromNats(message)));
    throw new IllegalStateException(left + " messages did not arrive");
  }

  private void redis() {
    try (var jedis = new Jedis(HostAndPort.from(address))) {
      for (Object entry : jedis.xrange(topic.getBytes(UTF_8), new byte[] {'-'}, new byte[] {'+'})) {
        List<?> list = (List<?>) ((List<?>) entry).get(1);
        Map<Object, Object> fields = new HashMap<>();
        for (int at = 0; at < list.size(); at += 2) {
          fields.put(list.get(at), list.get(at + 1));
        }
        print(Message.fromRedis(topic, fields));
      }
    }
  }

  private void webhook() throws Exception {
    var listenAt = HostAndPort.from(address);
    var server =
        HttpServer.create(new InetSocketAddress(listenAt.getHost(), listenAt.getPort()), 0);
    server.createContext(
        "/",
        exchange -> {
          print(
              Message.fromWebhook(
                  exchange.getRequestHeaders(), exchange.getRequestBody().readAllBytes()));
          exchange.sendResponseHeaders(204, -1);
          exchange.close();
        });
    server.start();
  }
}
