#pragma once

#include <librdkafka/rdkafka.h>

#include <cstdint>
#include <map>
#include <mutex>
#include <string_view>
#include <thread>

namespace outferry::kafka {

// The state of a client's connections to its brokers. Any thread may call any method.
class Connections {
 public:
  enum class State : std::uint8_t { down, connecting, up };

  // Starts tracking the client that `conf` will make. This object must outlive that client.
  void install(rd_kafka_conf_t* conf);

  // The best state that any connection is in.
  State best() const;
  // The number of reconnections to a broker. After each, the broker's address may lead to another cluster.
  int reconnections() const;
  // The number of attempts to connect to a broker, whatever became of them.
  int attempts() const;

 private:
  struct Broker {
    State state = State::down;
    bool was_up = false;
  };

  void note(std::string_view state_name);

  mutable std::mutex mutex_;
  // Brokers are keyed by librdkafka's thread for each, because neither id nor address is unique, and the id
  // can change.
  std::map<std::thread::id, Broker> brokers_;
  int reconnections_ = 0;
  int attempts_ = 0;
};

}  // namespace outferry::kafka
