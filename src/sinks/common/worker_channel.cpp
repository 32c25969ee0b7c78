#include "sinks/common/worker_channel.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <iterator>
#include <system_error>
#include <utility>

namespace outferry {
namespace {

constexpr std::chrono::milliseconds time_to_finish{250};

}  // namespace

WorkerChannel::WorkerChannel(Duration timeout)
    : queue_(timeout, [this](Report finished) { report(std::move(finished)); }) {}

WorkerChannel::~WorkerChannel() { note_disconnected(); }

WorkerChannel::Borrowed::Borrowed(WorkerChannel& channel, bool takes_jobs)
    : channel_(channel), lock_(channel.borrowed_) {
  if (takes_jobs) channel_.news_.clear();
  const std::lock_guard lock(channel_.mutex_);
  is_open_ = !channel_.close_reason_;
  if (!is_open_ || !takes_jobs) return;
  for (const auto& job : channel_.jobs_) channel_.queue_.add(job);
  channel_.jobs_.clear();
}

WorkerChannel::Borrowed::~Borrowed() {
  const bool wakes = std::exchange(channel_.must_wake_sink_, false);
  lock_.unlock();
  if (wakes) channel_.answers_.raise();
}

void WorkerChannel::note_connected(std::string node, std::size_t nodes_in_cluster, int socket) {
  borrow()->note_node(std::move(node), nodes_in_cluster);
  const std::lock_guard lock(mutex_);
  if (socket >= 0) {
    socket_ = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    if (socket_ < 0) throw std::system_error(errno, std::generic_category(), "dup");
  }
  connected_ = true;
}

void WorkerChannel::note_disconnected() {
  const std::lock_guard lock(mutex_);
  if (socket_ >= 0) ::close(std::exchange(socket_, -1));
  connected_ = false;
}

void WorkerChannel::report(Report report) {
  const std::lock_guard lock(mutex_);
  if (reports_.empty()) must_wake_sink_ = true;
  reports_.push_back(std::move(report));
}

void WorkerChannel::close(std::string reason) {
  const std::lock_guard lock(mutex_);
  if (!close_reason_) close_reason_ = std::move(reason);
  news_.raise();
  answers_.raise();
}

void WorkerChannel::finish() {
  const std::lock_guard lock(mutex_);
  finished_ = true;
  finishing_.notify_all();
}

void WorkerChannel::add_jobs(const std::vector<SendQueue::Job>& jobs) {
  {
    const std::lock_guard lock(mutex_);
    jobs_.insert(jobs_.end(), jobs.begin(), jobs.end());
  }
  news_.raise();
}

std::optional<std::string> WorkerChannel::take_reports(std::vector<Report>& reports) {
  const std::lock_guard lock(mutex_);
  answers_.clear();
  reports.insert(reports.end(), std::move_iterator(reports_.begin()), std::move_iterator(reports_.end()));
  reports_.clear();
  return close_reason_;
}

bool WorkerChannel::is_connected() {
  const std::lock_guard lock(mutex_);
  return connected_;
}

bool WorkerChannel::abandon() {
  close("the connection was given up");
  std::unique_lock lock(mutex_);
  const auto finishes = [&] { return finishing_.wait_for(lock, time_to_finish, [&] { return finished_; }); };
  bool finished = finishes();
  if (!finished && socket_ >= 0) shutdown(socket_, SHUT_RDWR);
  finished = finished || finishes();
  lock.unlock();
  // The queue's lock is taken even if the channel's thread has finished, because a library's own thread may
  // be a borrower too.
  const std::lock_guard returned(borrowed_);
  return finished;
}

}  // namespace outferry
