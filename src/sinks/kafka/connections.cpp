#include "sinks/kafka/connections.hpp"

#include <algorithm>

namespace outferry::kafka {

void Connections::install(rd_kafka_conf_t* conf) {
  constexpr const char* name = "outferry";
  static constexpr auto on_change = [](rd_kafka_t*, std::int32_t, const char*, const char*, int port,
                                       const char* state, void* self) {
    // A broker with no port is ignored: it is librdkafka's placeholder for partitions with no leader.
    if (port != 0) static_cast<Connections*>(self)->note(state);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
  };
  const auto on_new = [](rd_kafka_t* client, const rd_kafka_conf_t*, void* self, char*, std::size_t) {
    return rd_kafka_interceptor_add_on_broker_state_change(client, name, on_change, self);
  };
  rd_kafka_conf_interceptor_add_on_new(conf, name, on_new, this);
}

Connections::State Connections::best() const {
  const std::lock_guard lock(mutex_);
  auto best = State::down;
  for (const auto& [thread, broker] : brokers_) best = std::max(best, broker.state);
  return best;
}

int Connections::reconnections() const {
  const std::lock_guard lock(mutex_);
  return reconnections_;
}

int Connections::attempts() const {
  const std::lock_guard lock(mutex_);
  return attempts_;
}

void Connections::note(std::string_view state_name) {
  const std::lock_guard lock(mutex_);
  auto& broker = brokers_[std::this_thread::get_id()];
  if (state_name == "UP") {
    if (broker.was_up && broker.state != State::up) ++reconnections_;
    broker = {.state = State::up, .was_up = true};
  } else if (state_name == "DOWN" || state_name == "INIT" || state_name == "TRY_CONNECT") {
    broker.state = State::down;
  } else if (broker.state == State::down) {
    broker.state = State::connecting;
    ++attempts_;
  }
}

}  // namespace outferry::kafka
