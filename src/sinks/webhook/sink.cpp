#include "sinks/webhook/sink.hpp"

#include <algorithm>
#include <deque>
#include <iterator>
#include <utility>

#include "sinks/webhook/transfer.hpp"
#include "support/error.hpp"

namespace outferry::webhook {
namespace {

using namespace std::chrono_literals;

class WebhookSink final : public Sink {
 public:
  explicit WebhookSink(Settings settings)
      : settings_(std::move(settings)), signer_(settings_.signing_keys), multi_(curl_multi_init()) {
    require_multi(curl_multi_setopt(multi_.get(), CURLMOPT_MAXCONNECTS,
                                    static_cast<long>(settings_.concurrency + settings_.max_overdue)));
  }

  ~WebhookSink() override {
    for (const auto& transfer : transfers_) curl_multi_remove_handle(multi_.get(), transfer.handle());
  }

  void send(std::span<const Delivery> deliveries) override {
    while (!deliveries.empty()) {
      const auto run = take_run(deliveries);
      runs_.add(run);
      waiting_.push_back(run.front());
    }
    post_waiting();
  }

  void poll(Instant deadline, std::vector<Report>& reports) override {
    post_waiting();
    if (!waiting_.empty()) deadline = std::min(deadline, Clock::now() + auth::TokenSource::poll_interval);
    // libcurl cuts the wait short for a transfer that has just been added or is about to time out.
    if (finished_.empty()) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
      require_multi(curl_multi_poll(multi_.get(), nullptr, 0,
                                    static_cast<int>(std::clamp(left, 0ms, 1000ms).count()), nullptr));
    }
    advance();
    runs_.report_followers(finished_, 0);
    reports.insert(reports.end(), std::move_iterator(finished_.begin()), std::move_iterator(finished_.end()));
    finished_.clear();
  }

  void wake() override { curl_multi_wakeup(multi_.get()); }

 private:
  // Deliveries wait only while a token is being fetched.
  void post_waiting() {
    if (waiting_.empty()) return;
    auth::TokenSource::Held token;
    try {
      if (settings_.tokens) token = settings_.tokens->current();
    } catch (const Error& error) {
      for (const auto& delivery : waiting_)
        finished_.push_back({delivery.ticket, Outcome::down, error.what()});
      return waiting_.clear();
    }
    if (settings_.tokens && !token) return;
    for (const auto& delivery : waiting_) post(delivery, token ? std::string_view(token->secret) : "");
    waiting_.clear();
  }

  void post(Delivery delivery, std::string_view token) {
    if (idle_.empty()) idle_.push_back(&transfers_.emplace_back(settings_));
    if (settings_.batch) {
      delivery.message = &idle_.back()
                              ->batch()
                              .emplace(*delivery.message, runs_.find(delivery.ticket), validator_)
                              .message();
    }
    if (auto defect = find_defect(*delivery.message, signer_.has_keys()))
      return finished_.push_back({delivery.ticket, Outcome::rejected, std::move(*defect)});
    idle_.back()->prepare(delivery, signer_, connections_, token);
    require_multi(curl_multi_add_handle(multi_.get(), idle_.back()->handle()));
    idle_.pop_back();
  }

  void advance() {
    int count = 0;
    require_multi(curl_multi_perform(multi_.get(), &count));
    while (const auto* done = curl_multi_info_read(multi_.get(), &count)) {
      auto& transfer = Transfer::of(done->easy_handle);
      finished_.push_back(transfer.judge(done->data.result));
      require_multi(curl_multi_remove_handle(multi_.get(), transfer.handle()));
      transfer.batch().reset();
      idle_.push_back(&transfer);
    }
  }

  Settings settings_;
  Signer signer_;
  Connections connections_;
  Handle<CURLM, curl_multi_cleanup> multi_;
  std::deque<Transfer> transfers_;
  std::vector<Transfer*> idle_;
  std::vector<Delivery> waiting_;
  std::vector<Report> finished_;
  OpenRuns runs_;
  JsonValidator validator_;
};

}  // namespace

std::unique_ptr<Sink> make_sink(const Settings& settings) { return std::make_unique<WebhookSink>(settings); }

}  // namespace outferry::webhook
