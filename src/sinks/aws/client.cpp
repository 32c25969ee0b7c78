#include "sinks/aws/client.hpp"

#include <list>

#include "network/libcurl.hpp"

namespace outferry::aws {
namespace {

using namespace std::chrono_literals;

class Client final : public BatchClient {
 public:
  Client(Settings settings, std::unique_ptr<Service> service)
      : settings_(std::move(settings)), service_(std::move(service)) {
    start_libcurl();
    multi_.reset(curl_multi_init());
    require_multi(
        curl_multi_setopt(multi_.get(), CURLMOPT_MAXCONNECTS, static_cast<long>(2 * settings_.concurrency)));
  }

  ~Client() override {
    for (const auto& [handle, exchange] : open_) curl_multi_remove_handle(multi_.get(), handle);
  }

  BatchEntry encode(const Message& message, std::size_t place) override {
    return service_->encode(message, place);
  }

  void start(RequestBatch batch) override { unsent_.push_back({std::move(batch)}); }

  void poll(const Wakeup& wakeup, Instant deadline, std::vector<BatchResult>& results) override {
    call_unsent(results);
    auto wait = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    if (!unsent_.empty()) wait = std::min(wait, auth::AwsCredentials::poll_interval);
    // libcurl cuts the wait short for a transfer that has just been added or is about to time out.
    curl_waitfd woken{wakeup.descriptor(), CURL_WAIT_POLLIN, 0};
    if (results.empty())
      require_multi(curl_multi_poll(multi_.get(), &woken, 1,
                                    static_cast<int>(std::clamp(wait, 0ms, 1000ms).count()), nullptr));

    int count = 0;
    require_multi(curl_multi_perform(multi_.get(), &count));
    while (const auto* done = curl_multi_info_read(multi_.get(), &count)) {
      const auto code = done->data.result;
      auto exchange = std::move(open_.extract(done->easy_handle).mapped());
      require_multi(curl_multi_remove_handle(multi_.get(), exchange.call->handle()));
      if (auto result = finish(exchange, code)) {
        results.push_back(std::move(*result));
      } else {
        unsent_.push_back({std::move(exchange.batch)});
      }
    }
  }

 private:
  struct Exchange {
    RequestBatch batch;
    std::unique_ptr<HttpCall> call;
    bool is_lookup = false;
  };

  // Batches wait here only while the keys are being fetched.
  void call_unsent(std::vector<BatchResult>& results) {
    for (; !unsent_.empty(); unsent_.pop_front()) {
      auto& exchange = unsent_.front();
      try {
        const auto keys = settings_.credentials->current();
        if (!keys && Clock::now() < exchange.batch.deadline) return;
        if (!keys) throw Error("still waiting for AWS keys");
        auto lookup = service_->lookup(exchange.batch.topic);
        exchange.is_lookup = lookup.has_value();
        auto request =
            sign(lookup ? std::move(*lookup) : service_->send(exchange.batch), settings_, keys->secret);
        const auto timeout = std::chrono::ceil<Duration>(exchange.batch.deadline - Clock::now());
        exchange.call = std::make_unique<HttpCall>(std::move(request), settings_.tls, timeout);
      } catch (const Error& error) {
        results.push_back({exchange.batch.number, {Outcome::down, error.what()}});
        continue;
      }
      CURL* handle = exchange.call->handle();
      open_.emplace(handle, std::move(exchange));
      require_multi(curl_multi_add_handle(multi_.get(), handle));
    }
  }

  // Gives no result after a lookup that has succeeded.
  std::optional<BatchResult> finish(Exchange& exchange, CURLcode code) {
    const RequestBatch& batch = exchange.batch;
    BatchResult result{batch.number, unconfirmed()};
    try {
      const auto response = exchange.call->finish(code);
      if (response.status != 200) {
        const auto error = auth::AwsError::in(response);
        result.whole = service_->judge(error);
        // A lookup carries no message, so its refusal is no verdict on one.
        if (exchange.is_lookup && result.whole.outcome == Outcome::refused)
          result.whole.outcome = Outcome::unavailable;
        if (result.whole.outcome == Outcome::failed) service_->forget(batch.topic);
        if (error.is_about_login()) settings_.credentials->renew_early();
      } else if (exchange.is_lookup) {
        service_->take_lookup(batch.topic, response.body);
        return std::nullopt;
      } else {
        result.each = service_->read_answer(batch, response.body);
      }
    } catch (const Error& error) {
      result.whole = {exchange.call->has_connected() ? Outcome::unavailable : Outcome::down, error.what()};
    }
    return result;
  }

  Settings settings_;
  std::unique_ptr<Service> service_;
  Handle<CURLM, curl_multi_cleanup> multi_;
  std::list<Exchange> unsent_;
  std::map<CURL*, Exchange> open_;
};

}  // namespace

std::unique_ptr<BatchClient> make_client(const Settings& settings, std::unique_ptr<Service> service) {
  return std::make_unique<Client>(settings, std::move(service));
}

}  // namespace outferry::aws
