#include "core/failure_classifier.hpp"

#include <algorithm>
#include <utility>

namespace outferry {

FailureClassifier::FailureClassifier(const Policy& policy, std::uint64_t seed)
    : policy_(policy),
      retry_backoff_(policy.retry_backoff, policy.max_retry_backoff, seed),
      outage_backoff_(policy.retry_backoff, policy.max_outage_backoff, seed + 1) {}

void FailureClassifier::on_delivered(const SendStamp& stamp, const Tries* tries) {
  // A run of failures ends only with the delivery of a send that is newer than its first. A late answer to an
  // older send does not show that the failures are over.
  if (stamp.number > first_of_the_row_) {
    if (fails_everything()) first_after_outage_ = sends_ + 1;
    failed_in_a_row_ = 0;
  }
  if (stamp.number > newest_first_failure_) stopped_keys_ = 0;
  // When a refused event is delivered, the refusals from the latest outage stop counting: they were caused by
  // the set-up, and must not help to make parked events dead if the set-up breaks again.
  if (tries != nullptr && tries->refusal) refusals_void_before_ = first_after_outage_;
  ++deliveries_;
  newest_delivered_ = std::max(newest_delivered_, stamp.number);
  overdue_in_a_row_ = 0;
}

void FailureClassifier::on_overdue(const SendStamp& stamp, const Tries* tries) {
  if (stamp.number > newest_delivered_ && (tries == nullptr || tries->failures == 0)) ++overdue_in_a_row_;
}

RetryDecision FailureClassifier::on_failure(Instant now, const SendStamp& stamp, Outcome outcome,
                                            Tries& tries, bool has_followers) {
  if (outcome == Outcome::rejected || (outcome == Outcome::refused && is_confirmed(stamp, tries))) {
    ++tries.attempts;
    return {.is_dead = true};
  }
  const bool is_first = tries.failures++ == 0;
  if (is_first) {
    tries.deliveries_seen = stamp.deliveries;
    newest_first_failure_ = std::max(newest_first_failure_, stamp.number);
    if (stamp.number > newest_delivered_ && failed_in_a_row_++ == 0) first_of_the_row_ = stamp.number;
    if (has_followers) ++stopped_keys_;
  }
  const bool others_pass =
      std::exchange(tries.deliveries_seen, deliveries_) < deliveries_ && !fails_everything();
  if (outcome == Outcome::refused) tries.refusal = {stamp.deliveries, sends_};
  if (others_pass) {
    tries.inconclusive = 0;
    if (outcome == Outcome::failed) return count_attempt(now, tries);
    if (outcome == Outcome::unavailable) return {.pause = retry_backoff_.after(++tries.delays)};
  }
  return {.is_outage = fails_everything() || (!others_pass && !is_first && outcome != Outcome::failed),
          .pause = inconclusive_pause(tries)};
}

// Whether a refusal is the event's own fault: it must be the second, with another event delivered between the
// two sends. That other event must have been sent after the first refusal, since an earlier one may have been
// accepted just before the set-up broke. The last condition is waived if nothing suggests such a break: no
// new event has failed since, and delivery has not halted on several keys.
bool FailureClassifier::is_confirmed(const SendStamp& stamp, const Tries& tries) const {
  if (!tries.refusal || tries.refusal->newest_send < refusals_void_before_ || fails_everything())
    return false;
  const auto [deliveries_before, newest_send] = *tries.refusal;
  const bool has_halted = stopped_keys_ >= 2 && newest_first_failure_ > newest_delivered_;
  return stamp.deliveries > deliveries_before &&
         (stamp.newest_delivered > newest_send || (newest_first_failure_ <= newest_send && !has_halted));
}

RetryDecision FailureClassifier::count_attempt(Instant now, Tries& tries) {
  // The time between two attempts counts only up to a little more than the event's own pause. A longer gap
  // was an outage, or a time without deliveries.
  if (const Instant before = std::exchange(tries.counted_at, now); before != Instant()) {
    tries.failing_for += std::min(std::chrono::duration_cast<Duration>(now - before),
                                  retry_backoff_.ceiling(tries.attempts) + policy_.max_outage_backoff);
  } else {
    tries.failing_for = retry_backoff_.least_total(tries.attempts);
  }
  ++tries.attempts;
  const Duration left = policy_.retry_for.value_or(Duration::max()) - tries.failing_for;
  return {.is_dead =
              left <= Duration::zero() || (policy_.max_attempts && tries.attempts >= *policy_.max_attempts),
          .pause = std::min(retry_backoff_.after(tries.attempts), left)};
}

}  // namespace outferry
