#include <pybind11/stl.h>

#include <optional>
#include <tuple>
#include <vector>

#include "bindings/images.hpp"
#include "layers/layers.hpp"
#include "layers/stack.hpp"
#include "layers/tint.hpp"

namespace facefold::layers_bindings {
namespace {

using namespace layers;

// The fields of a Layer, in order.
using Given = std::tuple<const raster::Coverage*, raster::OfAnyPixel<Array>, Array<double>, Array<double>,
                         Color, bool, bool>;

Layer checked_layer(const Given& given, raster::Size size) {
    const auto& [coverage, image, sources, weights, gain, is_bicubic, takes_root] = given;
    if (!coverage || coverage->size().height != size.height || coverage->size().width != size.width)
        throw py::value_error("layers of different sizes reached the compiled core");
    const py::ssize_t points = std::ssize(coverage->points());
    return {coverage,
            image_view(image),
            input(sources, {points, 2}).data(),
            input(weights, {points}).data(),
            gain,
            is_bicubic ? raster::Interpolation::bicubic : raster::Interpolation::bilinear,
            takes_root};
}

template <typename Pixel>
void draw_layers(const std::vector<Given>& given, const std::optional<Given>& given_matte,
                 std::array<int, 4> box, bool is_squared, Array<Pixel>& out, Array<bool>& mask) {
    const auto [top, left, height, width] = box;
    const raster::Size size = checked_size(height, width);
    const auto whole = image_view(out);
    if (top < 0 || left < 0 || top > whole.size.height - height || left > whole.size.width - width)
        throw py::value_error("a box outside its picture reached the compiled core");
    std::vector<Layer> stack;
    for (const Given& layer : given) stack.push_back(checked_layer(layer, size));
    const auto matte = given_matte ? std::optional(checked_layer(*given_matte, size)) : std::nullopt;
    bool* opaque = output(mask, {whole.size.height, whole.size.width}).data();
    const Canvas<Pixel> canvas{out.mutable_data(), opaque, whole.size.width, whole.channels, top, left, size};
    const py::gil_scoped_release released;
    draw<Pixel>(stack, matte ? &*matte : nullptr, is_squared, canvas);
}

void read_maps(const Array<float>& stack, const Array<float>& positions, Array<float>& out) {
    require_shape(stack, {any_length, any_length, any_length});
    const raster::Size size = checked_size(stack.shape(0), stack.shape(1));
    const auto places = input(positions, {any_length, 2});
    float* values = output(out, {positions.shape(0), stack.shape(2)}).data();
    const int depth = static_cast<int>(stack.shape(2));
    const py::gil_scoped_release released;
    if (depth > 0) read_stack({stack.data(), size, depth}, places, values);
}

void tint_pixels(Array<float>& pixels, const Array<float>& changes, const Array<float>& shares, float usual,
                 float white) {
    const auto [_, size, channels] = image_view(pixels);
    const auto values = output(pixels, {size.height, size.width, channels < 3 ? 1 : 3});
    const auto by = input(changes, {size.height, size.width, channels});
    const auto amounts = input(shares, {size.height, size.width});
    const py::gil_scoped_release released;
    tint(values, by, amounts, usual, white);
}

template <typename Pixel>
void quantize_values(const Array<float>& values, Array<Pixel>& out) {
    const auto given = input(values, {any_length});
    Pixel* pixels = output(out, {values.shape(0)}).data();
    const py::gil_scoped_release released;
    quantize(given, pixels);
}

}  // namespace

void bind(py::module_ module) {
    module.attr("LUMA") = raster::luma;
    module.def("quantize", &quantize_values<std::uint8_t>, exact("values"), exact("out"));
    module.def("quantize", &quantize_values<std::uint16_t>, exact("values"), exact("out"));
    module.def("tint", &tint_pixels, exact("pixels"), exact("changes"), exact("shares"), py::arg("usual"),
               py::arg("white"));
    module.def("read_stack", &read_maps, exact("stack"), exact("positions"), exact("out"));
    for_each_pixel_type([&]<typename Pixel>() {
        module.def("draw", &draw_layers<Pixel>, exact("layers"), exact("matte"), py::arg("box"),
                   py::arg("is_squared"), exact("out"), exact("mask"));
    });
}

}  // namespace facefold::layers_bindings
