#pragma once

#include <memory>
#include <utility>

#include "sinks/destination.hpp"

namespace outferry {

// A base for a destination that adds something to another's sinks, and otherwise answers as the other does.
class DecoratedDestination : public Destination {
 public:
  explicit DecoratedDestination(std::shared_ptr<const Destination> inner) : inner_(std::move(inner)) {}

  std::string describe() const override { return inner_->describe(); }
  std::string identity() const override { return inner_->identity(); }
  std::string describe_login() const override { return inner_->describe_login(); }
  SinkTraits traits() const override { return inner_->traits(); }
  std::optional<std::string> find_topic_defect(std::string_view topic) const override {
    return inner_->find_topic_defect(topic);
  }
  std::vector<std::string> check() const override { return inner_->check(); }

 protected:
  const Destination& inner() const { return *inner_; }

 private:
  std::shared_ptr<const Destination> inner_;
};

}  // namespace outferry
