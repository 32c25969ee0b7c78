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

  // Follows the client that `conf` will make. Must outlive that client.
  void install(rd_kafka_conf_t* conf);

  // The best state that any connection is in.
  State best() const;
  // How often a broker was connected to anew, when its address may have led to another cluster.
  int reconnections() const;

 private:
  struct Broker {
    State state = State::down;
    bool was_up = false;
  };

  void note(std::string_view state_name);

  mutable std::mutex mutex_;
  // librdkafka has a thread for each broker. Neither id nor address is unique, nor does the id stay the same.
  std::map<std::thread::id, Broker> brokers_;
  int reconnections_ = 0;
};

}  // namespace outferry::kafka
