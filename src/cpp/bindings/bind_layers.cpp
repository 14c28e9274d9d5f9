#include <pybind11/stl.h>

#include <tuple>
#include <vector>

#include "bindings/images.hpp"
#include "layers/layers.hpp"

namespace facefold::layers_bindings {
namespace {

using namespace layers;

// The fields of a Layer, in order.
using Given =
    std::tuple<const raster::Coverage*, raster::OfAnyPixel<Array>, Array<double>, Array<double>, Color, bool>;

Layer checked_layer(const Given& given, raster::Size size) {
    const auto& [coverage, image, sources, weights, gain, is_rooted] = given;
    if (!coverage || coverage->size().height != size.height || coverage->size().width != size.width)
        throw py::value_error("layers of different sizes reached the compiled core");
    const py::ssize_t points = std::ssize(coverage->points());
    return {coverage, image_view(image), input(sources, {points, 2}).data(), input(weights, {points}).data(),
            gain,     is_rooted};
}

template <typename Pixel>
void draw_layers(const std::vector<Given>& given, const Given& given_outline, std::array<int, 4> box,
                 Color background, Array<Pixel>& out, Array<bool>& mask) {
    const auto [top, left, height, width] = box;
    const raster::Size size = checked_size(height, width);
    const auto whole = image_view(out);
    if (top < 0 || left < 0 || top > whole.size.height - height || left > whole.size.width - width)
        throw py::value_error("a box outside its picture reached the compiled core");
    std::vector<Layer> stack;
    for (const Given& layer : given) stack.push_back(checked_layer(layer, size));
    const Layer outline = checked_layer(given_outline, size);
    bool* opaque = output(mask, {whole.size.height, whole.size.width}).data();
    const Picture<Pixel> picture{out.mutable_data(), opaque, whole.size.width, whole.channels, top, left,
                                 background};
    const py::gil_scoped_release released;
    draw<Pixel>(stack, outline, picture);
}

}  // namespace

void bind(py::module_ module) {
    for_each_pixel_type([&]<typename Pixel>() {
        module.def("draw", &draw_layers<Pixel>, exact("layers"), exact("outline"), py::arg("box"),
                   py::arg("background"), exact("out"), exact("mask"));
    });
}

}  // namespace facefold::layers_bindings
