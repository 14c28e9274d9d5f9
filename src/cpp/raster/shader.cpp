#include "raster/shader.hpp"

#include "raster/lanes.hpp"
#include "raster/sampler.hpp"

namespace facefold::raster {
namespace {

using Lanes = Batch<float>;
constexpr int lanes = Lanes::size;

// From the normal-map frame, at unit length.
std::array<float, 3> in_body_frame(const Vector& direction, const View& view) {
    const double length = std::max(std::hypot(direction[0], direction[1], direction[2]), 1e-12);
    std::array<float, 3> turned;
    for (int axis = 0; axis < 3; ++axis)
        turned[axis] = static_cast<float>((direction[0] * view.rotation[0][axis] -
                                           direction[1] * view.rotation[1][axis] -
                                           direction[2] * view.rotation[2][axis]) /
                                          length);
    return turned;
}

// The triangles of one vector of samples.
struct TriangleRows {
    std::size_t rows[lanes];

    template <std::size_t fields>
    XSIMD_INLINE auto gather(const float* table, const std::int32_t* triangles, std::size_t corner) const {
        return gather_records<float, fields>(
            [&](std::size_t lane) { return table + fields * triangles[rows[lane] + corner]; });
    }

    template <std::size_t fields>
    XSIMD_INLINE auto mix(const float* table, const std::int32_t* triangles,
                          const std::array<Lanes, 3>& shares) const {
        std::array<Lanes, fields> sums;
        unrolled<3>([&](auto corner) {
            const auto values = gather<fields>(table, triangles, corner);
            for (std::size_t field = 0; field < fields; ++field)
                sums[field] =
                    corner == 0 ? shares[0] * values[field] : fma(shares[corner], values[field], sums[field]);
        });
        return sums;
    }
};

// Replaces texture coordinates by colours.
template <typename Pixel>
void look_up(const ImageView<Pixel>& image, int count, Planes<float>& colors) {
    using Position = typename Sampler<Pixel>::Position;
    const int padded = (count + block_slack - 1) & -block_slack;
    const auto width = static_cast<Position>(image.size.width),
               height = static_cast<Position>(image.size.height);
    alignas(64) Position x[block_size], y[block_size];
    for (int i = 0; i < padded; ++i) {
        x[i] = colors.channel[0][i] * width - Position(0.5);
        y[i] = (1 - Position(colors.channel[1][i])) * height - Position(0.5);
    }
    Planes<typename Sampler<Pixel>::Value> found;
    Sampler<Pixel>(image, {Interpolation::bilinear, Border::edge}).read({x, y, padded}, found);
    for (int channel = 0; channel < 3; ++channel) {
        const auto* values = found.channel[image.channels < 3 ? 0 : channel];
        for (int i = 0; i < padded; ++i)
            colors.channel[channel][i] = static_cast<float>(values[i]) * (1 / white_level<Pixel>);
    }
}

}  // namespace

Shader::Shader(const Body& body, const ScreenMesh<float>& mesh, const View& view, const Look& look)
    : mesh_(mesh), look_(look) {
    if (!look.light) return;
    const Vector& direction = look.light->direction;
    normals_ = body.normals();
    to_light_ = in_body_frame(direction, view);
    halfway_ = in_body_frame({direction[0], direction[1], direction[2] + 1}, view);
}

void Shader::interpolate(const Samples& samples, Planes<float>& colors, Lighting& lighting) const {
    const std::int32_t* triangles = mesh_.triangles.data();
    const int count = look_.texture ? (samples.count + block_slack - 1) & -block_slack : samples.count;
    for (int at = 0; at < count; at += lanes) {
        TriangleRows hit;
        for (int lane = 0; lane < lanes; ++lane)
            hit.rows[lane] = 3 * static_cast<std::size_t>(std::max(samples.triangles[at + lane], 0));
        ScreenTriangle<Lanes> corners;
        unrolled<3>([&](auto corner) {
            const auto [x, y, depth, weight] = hit.gather<4>(&mesh_.vertices[0].x, triangles, corner);
            corners[corner] = {x, y, depth, weight};
        });
        const auto areas =
            opposite_areas(corners, Lanes::load_aligned(samples.x + at), Lanes::load_aligned(samples.y + at));
        const auto shares = corner_shares(corners, areas);
        const auto store = [&](const auto& values) {
            for (std::size_t field = 0; field < values.size(); ++field)
                values[field].store_aligned(colors.channel[field] + at);
        };
        if (look_.texture)
            store(hit.mix<2>(look_.texture->uv, look_.texture->triangles, shares));
        else if (look_.per_vertex)
            store(hit.mix<3>(look_.colors, triangles, shares));
        else
            store(std::array{Lanes(look_.colors[0]), Lanes(look_.colors[1]), Lanes(look_.colors[2])});
        if (!normals_) continue;

        const auto normal = hit.mix<3>(normals_, triangles, shares);
        const Lanes side = select(areas[0] + areas[1] + areas[2] < 0.f, Lanes(1), Lanes(-1));
        const Lanes scale =
            side / sqrt(normal[0] * normal[0] + normal[1] * normal[1] + normal[2] * normal[2] + 1e-20f);
        const auto facing = [&](const std::array<float, 3>& way) {
            return max((normal[0] * way[0] + normal[1] * way[1] + normal[2] * way[2]) * scale, Lanes(0));
        };
        // A broad highlight: the 16th power, kept clear of the slow denormal numbers.
        Lanes highlight = max(facing(halfway_), Lanes(0.05f));
        for (int squaring = 0; squaring < 4; ++squaring) highlight *= highlight;
        (facing(to_light_) * look_.light->diffuse + look_.light->ambient).store_aligned(lighting.gain + at);
        (highlight * look_.light->specular).store_aligned(lighting.shine + at);
    }
}

void Shader::shade(const Samples& samples, Planes<float>& colors) const {
    Lighting lighting;
    interpolate(samples, colors, lighting);
    if (look_.texture)
        std::visit([&](const auto& image) { look_up(image, samples.count, colors); }, look_.texture->image);
    for (int at = 0; at < samples.count; at += lanes) {
        const auto covered =
            xsimd::batch_bool_cast<float>(Batch<std::int32_t>::load_aligned(samples.triangles + at) >= 0);
        for (int channel = 0; channel < 3; ++channel) {
            Lanes color = Lanes::load_aligned(colors.channel[channel] + at);
            if (normals_)
                color = fma(color, Lanes::load_aligned(lighting.gain + at),
                            Lanes::load_aligned(lighting.shine + at));
            select(covered, color, Lanes(0)).store_aligned(colors.channel[channel] + at);
        }
        select(covered, Lanes(1), Lanes(0)).store_aligned(colors.channel[3] + at);
    }
}

}  // namespace facefold::raster
