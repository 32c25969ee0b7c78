import org.apache.activemq.artemis.core.server.embedded.EmbeddedActiveMQ;
import org.apache.activemq.artemis.spi.core.security.ActiveMQJAASSecurityManager;

/** Runs Artemis with the configuration at the given URL, and the JAAS login "activemq". */
final class Broker {
  private Broker() {}

  public static void main(String[] arguments) throws Exception {
    new EmbeddedActiveMQ()
        .setConfigResourcePath(arguments[0])
        .setSecurityManager(new ActiveMQJAASSecurityManager("activemq"))
        .start();
    Thread.currentThread().join();
  }
}
