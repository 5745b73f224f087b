#pragma once

#include <semaphore.h>
#include <unistd.h>

#include <functional>
#include <thread>

namespace pmuvet {

// A second thread on the caller's CPUs, which works only while the caller waits for it.
class Partner {
 public:
  explicit Partner(std::function<void()> work) {
    sem_init(&asked_, 0, 0);
    sem_init(&done_, 0, 0);
    thread_ = std::thread([this, work = std::move(work)] {
      tid_ = gettid();
      while (true) {
        sem_post(&done_);
        Wait(asked_);
        if (leaving_) return;
        work();
      }
    });
    Wait(done_);
  }
  Partner(const Partner&) = delete;
  Partner& operator=(const Partner&) = delete;
  ~Partner() {
    leaving_ = true;
    sem_post(&asked_);
    thread_.join();
    sem_destroy(&asked_);
    sem_destroy(&done_);
  }

  int tid() const { return tid_; }
  // Sleeps until the partner has done its work once.
  void TakeTurn() {
    sem_post(&asked_);
    Wait(done_);
  }

 private:
  static void Wait(sem_t& semaphore) {
    while (sem_wait(&semaphore) != 0) continue;  // a signal
  }

  sem_t asked_{};
  sem_t done_{};
  bool leaving_ = false;
  int tid_ = 0;
  std::thread thread_;
};

}  // namespace pmuvet
