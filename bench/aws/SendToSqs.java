import java.net.URI;
import java.util.Map;
import java.util.concurrent.Semaphore;
import java.util.stream.Collectors;
import software.amazon.awssdk.regions.Region;
import software.amazon.awssdk.services.sqs.SqsAsyncClient;
import software.amazon.awssdk.services.sqs.batchmanager.SqsAsyncBatchManager;
import software.amazon.awssdk.services.sqs.model.MessageAttributeValue;

/**
 * Takes an endpoint, a queue for warming up, a queue and a count. Sends that many messages with the
 * SDK's batch manager, and prints how many seconds that took once the JVM was warm.
 */
final class SendToSqs {
  // The manager refuses more than 500 that wait.
  private static final int IN_FLIGHT = 480;

  private SendToSqs() {}

  public static void main(String[] arguments) {
    try (SqsAsyncClient client =
            SqsAsyncClient.builder()
                .region(Region.EU_WEST_1)
                .endpointOverride(URI.create(arguments[0]))
                .build();
        SqsAsyncBatchManager manager = client.batchManager()) {
      long started = 0;
      for (String queue : new String[] {arguments[1], arguments[2]}) {
        String url = client.getQueueUrl(request -> request.queueName(queue)).join().queueUrl();
        started = System.nanoTime();
        send(manager, url, Integer.parseInt(arguments[3]));
      }
      System.out.println((System.nanoTime() - started) / 1e9);
    }
    System.exit(0);
  }

  private static void send(SqsAsyncBatchManager manager, String url, int count) {
    Semaphore room = new Semaphore(IN_FLIGHT);
    String body = "x".repeat(268);
    for (int n = 0; n < count; n++) {
      Map<String, MessageAttributeValue> attributes =
          Map.of(
                  "id",
                  "00000000-0000-4000-8000-" + (100_000_000_000L + n),
                  "key",
                  "key-" + n % 10_000,
                  "type",
                  "order.created",
                  "content-type",
                  "application/json",
                  "created_at",
                  "2026-01-01T00:00:00.000000Z")
              .entrySet()
              .stream()
              .collect(
                  Collectors.toMap(
                      Map.Entry::getKey,
                      entry ->
                          MessageAttributeValue.builder()
                              .dataType("String")
                              .stringValue(entry.getValue())
                              .build()));
      room.acquireUninterruptibly();
      manager
          .sendMessage(
              request -> request.queueUrl(url).messageBody(body).messageAttributes(attributes))
          .whenComplete((answer, error) -> room.release());
    }
    room.acquireUninterruptibly(IN_FLIGHT);
  }
}
