// Working memory that each thread keeps for its next call. The allocator hands large blocks back to the
// system, and faulting their pages in again takes about as long as the kernels do.
#pragma once

#include <cstddef>
#include <memory>

namespace facefold {

struct Recycle {
    std::size_t bytes;

    void operator()(void* block) const;
};

// Aligned for any vector, and not initialised.
template <typename T>
using Buffer = std::unique_ptr<T[], Recycle>;

std::unique_ptr<void, Recycle> take_block(std::size_t bytes);

template <typename T>
Buffer<T> make_buffer(std::size_t count) {
    auto block = take_block(count * sizeof(T));
    return {static_cast<T*>(block.release()), block.get_deleter()};
}

}  // namespace facefold
