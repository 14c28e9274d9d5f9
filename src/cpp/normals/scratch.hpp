// Working memory that a thread keeps from call to call, as fresh pages cost as much as the kernels.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>

namespace facefold::normals {

template <typename T>
class Scratch {
  public:
    // At least this many values, not initialised, from the start of a cache line.
    explicit Scratch(std::size_t size) : block_(std::exchange(spare(), {})) {
        if (block_.size < size) block_ = {std::make_unique_for_overwrite<T[]>(size + line / sizeof(T)), size};
    }
    ~Scratch() {
        if (block_.size * sizeof(T) <= most_bytes_kept) spare() = std::move(block_);
    }

    T* data() const {
        const auto address = reinterpret_cast<std::uintptr_t>(block_.values.get());
        return block_.values.get() + (line - address % line) % line / sizeof(T);
    }

  private:
    static constexpr std::size_t line = 64, most_bytes_kept = 32 << 20;

    struct Block {
        std::unique_ptr<T[]> values;
        std::size_t size = 0;
    };

    static Block& spare() {
        thread_local Block block;
        return block;
    }

    Block block_;
};

}  // namespace facefold::normals
