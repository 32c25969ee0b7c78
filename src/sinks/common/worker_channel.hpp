#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/sink.hpp"
#include "sinks/common/send_queue.hpp"
#include "support/wakeup.hpp"

namespace outferry {

// What a threaded sink shares with the thread that serves its connections. Any thread may call any method.
class WorkerChannel {
 public:
  // Exclusive access to the queue, which also keeps the jobs' messages alive. The holder must block on
  // nothing but the socket that was given to note_connected().
  class Borrowed {
   public:
    Borrowed(WorkerChannel& channel, bool takes_jobs);
    // Wakes the sink for the new reports. Any sooner, the work that the sink adds would find the queue
    // locked.
    ~Borrowed();
    Borrowed(const Borrowed&) = delete;
    Borrowed& operator=(const Borrowed&) = delete;

    // False once the channel is closed, when the connection should end.
    explicit operator bool() const { return is_open_; }
    SendQueue* operator->() const { return &channel_.queue_; }
    SendQueue& operator*() const { return channel_.queue_; }

   private:
    WorkerChannel& channel_;
    std::unique_lock<std::mutex> lock_;
    bool is_open_;
  };

  explicit WorkerChannel(Duration timeout);
  ~WorkerChannel();
  WorkerChannel(const WorkerChannel&) = delete;
  WorkerChannel& operator=(const WorkerChannel&) = delete;

  // For the thread that serves the connection.

  [[nodiscard]] Borrowed borrow() { return {*this, false}; }
  // Like borrow(), but also moves new jobs to the queue, and clears news().
  [[nodiscard]] Borrowed take_jobs() { return {*this, true}; }
  // Raised by new jobs and by the close.
  const Wakeup& news() const { return news_; }
  // Call this after the login, with what SendQueue::note_node() takes. Given the socket, abandon() can end a
  // call that blocks on it.
  void note_connected(std::string node, std::size_t nodes_in_cluster, int socket = -1);
  void note_disconnected();
  // Declares the sink down. Every unreported job is reported as `down`, with the first reason that was given.
  void close(std::string reason);
  // The last call of the channel's thread.
  void finish();

  // For the sink's thread.

  void add_jobs(const std::vector<SendQueue::Job>& jobs);
  // Appends reports, and gives the reason if the channel is closed.
  std::optional<std::string> take_reports(std::vector<Report>& reports);
  // Raised by reports and by the close, and cleared by take_reports().
  const Wakeup& answers() const { return answers_; }
  bool is_connected();
  // Closes the channel and ends all use of its messages. True if the channel's thread has finished.
  bool abandon();

 private:
  void report(Report report);

  Wakeup news_;
  Wakeup answers_;

  std::mutex borrowed_;  // guards the queue, and is taken before mutex_
  SendQueue queue_;
  bool must_wake_sink_ = false;

  std::mutex mutex_;  // guards what follows
  std::condition_variable finishing_;
  std::vector<SendQueue::Job> jobs_;
  std::vector<Report> reports_;
  std::optional<std::string> close_reason_;
  bool connected_ = false;
  bool finished_ = false;
  int socket_ = -1;  // a duplicate, so that its number cannot pass to another file
};

}  // namespace outferry
