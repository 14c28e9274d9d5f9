// The core's thread pool. It needs no OpenMP runtime, so it survives a fork.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>

namespace facefold {

int thread_count();
void set_thread_count(int count);

// For the child of a fork, which inherits the pool but none of its threads.
void forget_workers();

// Runs task(0) ... task(count - 1), in any order, and rethrows a task's exception. A call that
// finds the pool busy does its own work, so many callers never oversubscribe the cores.
void run_tasks(std::size_t count, const std::function<void(std::size_t)>& task);

constexpr std::size_t chunk_count(std::size_t size, std::size_t chunk) { return (size + chunk - 1) / chunk; }

// Calls body(begin, end) on consecutive chunks of [0, size). The chunks do not depend on the thread
// count, so neither does a sum of per-chunk parts taken in order. One chunk wakes no thread.
template <typename Body>
void parallel_for(std::size_t size, std::size_t chunk, Body&& body) {
    const auto run = [&](std::size_t index) { body(index * chunk, std::min(size, (index + 1) * chunk)); };
    run_tasks(chunk_count(size, chunk), std::cref(run));
}

}  // namespace facefold
