#include "support/buffer.hpp"

#include <algorithm>
#include <array>
#include <new>
#include <utility>

namespace facefold {
namespace {

constexpr std::align_val_t alignment{64};
// In bytes: of one block, and of all that a thread keeps.
constexpr std::size_t smallest_kept = 16 << 10, most_kept = 64 << 20;

struct Block {
    void* memory = nullptr;
    std::size_t bytes = 0;
};

// The most recently used come first.
struct Spares {
    std::array<Block, 32> blocks;

    ~Spares() {
        for (const Block& block : blocks) ::operator delete(block.memory, alignment);
    }
};

thread_local Spares spares;

}  // namespace

std::unique_ptr<void, Recycle> take_block(std::size_t bytes) {
    auto& blocks = spares.blocks;
    const auto fits = [&](const Block& block) {
        return block.bytes >= bytes && block.bytes < bytes + bytes / 4;
    };
    const auto found = std::find_if(blocks.begin(), blocks.end(), fits);
    if (found == blocks.end()) return {::operator new(bytes, alignment), {bytes}};
    const Block block = std::exchange(*found, {});
    std::rotate(found, found + 1, blocks.end());
    return {block.memory, {block.bytes}};
}

void Recycle::operator()(void* memory) const {
    if (bytes < smallest_kept || bytes > most_kept) return ::operator delete(memory, alignment);
    Block incoming{memory, bytes};
    std::size_t total = 0;
    for (Block& block : spares.blocks) {
        std::swap(block, incoming);
        if ((total += block.bytes) > most_kept) ::operator delete(std::exchange(block, {}).memory, alignment);
    }
    ::operator delete(incoming.memory, alignment);
}

}  // namespace facefold
