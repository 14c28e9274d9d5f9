#include "surface/bounds.hpp"

#include <limits>

namespace facefold::surface {
namespace {

constexpr float huge = std::numeric_limits<float>::max();

Point unit_or_zero(const Point& direction) {
    const float squared = direction.squaredNorm();
    return squared > 1e-30f ? Point(direction / std::sqrt(squared)) : Point::Zero();
}

}  // namespace

Bounds enclose(std::span<const Packet> packets, const Point& across) {
    const Point normal = unit_or_zero(across), first = packets.front().get(0);
    PointLanes low = PointLanes::all(first), high = low;
    Lanes bottom = 0, top = 0;
    for (const Packet& packet : packets)
        for (std::size_t slot = 0; slot < width; slot += Lanes::size) {
            const PointLanes points = packet.load(slot);
            const Lanes heights = dot(points - PointLanes::all(first), PointLanes::all(normal));
            low = min(low, points), high = max(high, points);
            bottom = xsimd::min(bottom, heights), top = xsimd::max(top, heights);
        }
    using xsimd::reduce_max, xsimd::reduce_min;
    const Eigen::AlignedBox3f box(Point(reduce_min(low.x), reduce_min(low.y), reduce_min(low.z)),
                                  Point(reduce_max(high.x), reduce_max(high.y), reduce_max(high.z)));
    const float base = normal.dot(first - box.center());
    return {box, normal, base + reduce_min(bottom), base + reduce_max(top)};
}

Bounds enclose(std::span<const Bounds> parts) {
    Bounds whole{{}, Point::Zero(), huge, -huge};
    for (const Bounds& part : parts) {
        whole.box.extend(part.box);
        whole.normal += std::copysign(1.0f, whole.normal.dot(part.normal)) * part.normal;
    }
    whole.normal = unit_or_zero(whole.normal);
    for (const Bounds& part : parts) {
        const float cosine = whole.normal.dot(part.normal), radius = part.box.diagonal().norm() / 2;
        const float middle =
            whole.normal.dot(part.box.center() - whole.box.center()) + cosine * (part.bottom + part.top) / 2;
        const float spread = std::abs(cosine) * (part.top - part.bottom) / 2 +
                             radius * (whole.normal - cosine * part.normal).norm();
        whole.bottom = std::min(whole.bottom, middle - spread);
        whole.top = std::max(whole.top, middle + spread);
    }
    return whole;
}

}  // namespace facefold::surface
