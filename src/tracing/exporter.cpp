#include "tracing/exporter.hpp"

#include <algorithm>
#include <iterator>

#include "support/error.hpp"
#include "support/log.hpp"
#include "tracing/otlp.hpp"

namespace outferry::tracing {

std::shared_ptr<Exporter> Exporter::from_environment() {
  auto settings = Settings::from_environment();
  if (!settings) return nullptr;
  auto transport = open_transport(*settings);
  if (transport) return std::make_shared<Exporter>(std::move(*settings), std::move(transport));
  log::warn("no spans are exported, since this outferry was built without OUTFERRY_WITH_TRACES");
  return nullptr;
}

Exporter::Exporter(Settings settings, std::unique_ptr<Transport> transport)
    : settings_(std::move(settings)), transport_(std::move(transport)), thread_(&Exporter::run, this) {}

Exporter::~Exporter() {
  {
    const std::lock_guard lock(mutex_);
    give_up_at_ = Clock::now() + std::chrono::seconds(1);
  }
  has_batch_.notify_one();
  thread_.join();
}

bool Exporter::admits_span() {
  const bool is_full = is_full_.load(std::memory_order_relaxed);
  if (is_full) ++dropped_;
  return !is_full;
}

void Exporter::add(Span span) {
  const std::lock_guard lock(mutex_);
  if (!admits_span()) return;
  queue_.push_back(std::move(span));
  is_full_ = queue_.size() >= settings_.max_queued;
  if (queue_.size() == settings_.max_batch) has_batch_.notify_one();
}

void Exporter::run() noexcept {
  const auto is_ending = [&] { return give_up_at_.load() != Instant::max(); };
  for (bool is_last = false; !is_last;) {
    try {
      std::unique_lock lock(mutex_);
      has_batch_.wait_for(lock, settings_.delay,
                          [&] { return is_ending() || queue_.size() >= settings_.max_batch; });
      is_last = is_ending() && queue_.size() <= settings_.max_batch;
      export_batch(lock);
      warn_of_dropped(is_last);
    } catch (const std::exception&) {
      // Memory has run out. Spans are the first thing to do without.
      is_last = is_ending();
    }
  }
}

void Exporter::export_batch(std::unique_lock<std::mutex>& lock) {
  const auto end = queue_.begin() + static_cast<std::ptrdiff_t>(std::min(queue_.size(), settings_.max_batch));
  const std::vector<Span> batch(std::make_move_iterator(queue_.begin()), std::make_move_iterator(end));
  queue_.erase(queue_.begin(), end);
  is_full_ = false;
  lock.unlock();
  try {
    if (!batch.empty())
      transport_->post(encode_request(settings_, batch), [&] { return Clock::now() >= give_up_at_.load(); });
  } catch (const Error& error) {
    dropped_ += std::ssize(batch);
    last_error_ = error.what();
  }
}

void Exporter::warn_of_dropped(bool at_once) {
  if (dropped_ == 0 || (!at_once && Clock::now() < next_warning_at_)) return;
  next_warning_at_ = Clock::now() + std::chrono::minutes(1);
  const auto cause = std::exchange(last_error_, "");
  log::warn("{} spans were not exported: {}", dropped_.exchange(0),
            cause.empty()
                ? "they came faster than the collector took them; sample fewer, with OTEL_TRACES_SAMPLER"
                : cause);
}

}  // namespace outferry::tracing
