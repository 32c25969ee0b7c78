package outferry.spring;

import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.AutoConfigureOrder;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnSingleCandidate;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.Ordered;
import org.springframework.transaction.PlatformTransactionManager;
import outferry.Outbox;
import outferry.Outferry;
import outferry.Serializer;
import outferry.TraceInjector;
import tools.jackson.databind.json.JsonMapper;

/**
 * Provides an {@link Outbox} on the application's only or primary transaction manager. It runs
 * last, since its conditions must see the manager and the mapper that Boot configures.
 */
@AutoConfiguration
@AutoConfigureOrder(Ordered.LOWEST_PRECEDENCE)
public class OutferryAutoConfiguration {
  @Bean
  @ConditionalOnMissingBean
  Outferry outferry(
      ObjectProvider<Serializer> serializers, ObjectProvider<TraceInjector> injectors) {
    Serializer serializer = serializers.getIfAvailable();
    TraceInjector injector = injectors.getIfAvailable();
    Outferry outferry =
        serializer == null ? new Outferry() : new Outferry().withSerializer(serializer);
    return injector == null ? outferry : outferry.withTraceInjector(injector);
  }

  @Bean
  @ConditionalOnMissingBean
  @ConditionalOnSingleCandidate(PlatformTransactionManager.class)
  Outbox outferryOutbox(Outferry outferry, PlatformTransactionManager manager) {
    return outferry.on(new SpringTransaction(manager));
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(JsonMapper.class)
  static class Jackson {
    @Bean
    @ConditionalOnMissingBean
    @ConditionalOnSingleCandidate(JsonMapper.class)
    Serializer outferrySerializer(JsonMapper mapper) {
      return mapper::writeValueAsBytes;
    }
  }
}
