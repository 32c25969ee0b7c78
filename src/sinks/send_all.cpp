#include "sinks/send_all.hpp"

#include <utility>

namespace outferry {

std::optional<std::vector<Report>> send_all(Sink& sink, const SinkTraits& traits,
                                            std::span<const Message* const> messages, const Wakeup& stop) {
  std::vector<Report> by_ticket(messages.size());
  std::vector<Delivery> sends;
  std::vector<Report> reports;
  for (std::size_t sent = 0, reported = 0; reported < messages.size(); reported += reports.size()) {
    if (stop.is_raised()) return std::nullopt;
    sends.clear();
    for (; sent < messages.size() && sent - reported < traits.max_in_flight; ++sent)
      sends.push_back({sent, messages[sent]});
    if (!sends.empty()) sink.send(sends);
    reports.clear();
    sink.poll(Clock::now() + std::chrono::milliseconds(100), reports);
    for (Report& report : reports) by_ticket.at(report.ticket) = std::move(report);
  }
  return by_ticket;
}

}  // namespace outferry
