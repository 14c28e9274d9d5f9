#include "support/parallel.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

namespace facefold {
namespace {

// Kernels come in bursts, and waking a sleeping thread costs as much as a small kernel.
constexpr std::chrono::microseconds stay_awake{300};

std::atomic<int> allowed_threads{1};

class Job {
  public:
    Job(std::size_t count, const std::function<void(std::size_t)>& task) : count_(count), task_(task) {}

    void work() {
        try {
            for (std::size_t index; (index = next_++) < count_;) task_(index);
        } catch (...) {
            next_ = count_;
            if (!failed_.exchange(true)) error_ = std::current_exception();
        }
    }

    void rethrow() const {
        if (error_) std::rethrow_exception(error_);
    }

  private:
    const std::size_t count_;
    const std::function<void(std::size_t)>& task_;
    std::atomic<std::size_t> next_{0};
    std::atomic<bool> failed_{false};
    std::exception_ptr error_;
};

class Pool {
  public:
    // False when another job holds the pool.
    bool try_run(Job& job, int helpers) {
        if (busy_.exchange(true)) return false;
        {
            const std::lock_guard lock(mutex_);
            hire(helpers);
            job_ = &job;
            helpers_ = helpers;
            ++generation_;
        }
        posted_.notify_all();
        job.work();
        job_ = nullptr;
        // Only workers that joined are waited for: one that is slow to wake delays nobody.
        while (working_ > 0) std::this_thread::yield();
        busy_ = false;
        return true;
    }

  private:
    void hire(int count) {
        try {
            for (; workers_ < count; ++workers_) std::thread(&Pool::serve, this, workers_).detach();
        } catch (const std::system_error&) {
            // At the system's thread limit, the threads that exist do the work.
        }
    }

    void serve(int rank) {
        for (std::uint64_t seen = 0;;) {
            await_job_after(seen);
            seen = generation_;
            if (rank >= helpers_) continue;
            ++working_;
            if (Job* job = job_) job->work();
            --working_;
        }
    }

    void await_job_after(std::uint64_t seen) {
        const auto is_posted = [&] { return generation_ != seen; };
        const auto bedtime = std::chrono::steady_clock::now() + stay_awake;
        while (std::chrono::steady_clock::now() < bedtime) {
            if (is_posted()) return;
            std::this_thread::yield();
        }
        std::unique_lock lock(mutex_);
        posted_.wait(lock, is_posted);
    }

    std::mutex mutex_;
    std::condition_variable posted_;
    std::atomic<bool> busy_{false};
    std::atomic<Job*> job_{nullptr};
    std::atomic<std::uint64_t> generation_{0};
    std::atomic<int> helpers_{0};
    std::atomic<int> working_{0};
    int workers_ = 0;
};

// Never destroyed: its detached workers may outlive the interpreter.
Pool* pool = new Pool;

}  // namespace

int thread_count() { return allowed_threads; }

void set_thread_count(int count) { allowed_threads = count; }

void forget_workers() { pool = new Pool; }

void run_tasks(std::size_t count, const std::function<void(std::size_t)>& task) {
    Job job(count, task);
    const auto threads = static_cast<int>(std::min<std::size_t>(count, allowed_threads));
    if (threads < 2 || !pool->try_run(job, threads - 1)) job.work();
    job.rethrow();
}

}  // namespace facefold
