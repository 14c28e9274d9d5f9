// A Gaussian pyramid of the grey pixels around one face.
#pragma once

#include <memory>
#include <vector>

#include "appearance/crop.hpp"

namespace facefold::appearance {

class Pyramid {
  public:
    struct Level {
        std::shared_ptr<const float[]> values;  // followed by a row of zeros, and four more
        std::size_t height, width;
        Point origin;  // of its first pixel, in the photograph
        double step;

        Pixels<const float> pixels() const { return {values.get(), height, width, 1}; }
    };

    // A level for each of at least one step, in pixels of the image. None is finer than the image.
    template <typename T>
    Pyramid(Pixels<const T> image, const Box& box, std::span<const double> steps);

    std::size_t size() const { return levels_.size(); }
    const Level& operator[](std::size_t level) const { return levels_[level]; }

    // Where a point of the photograph lies in a level's pixels.
    Point locate(std::size_t level, Point point) const {
        return ((is_mirrored_ ? -std::conj(point) : point) - levels_[level].origin) / levels_[level].step;
    }

    // That of the photograph reflected from x to -x.
    Pyramid mirrored() const;

  private:
    std::vector<Level> levels_;
    bool is_mirrored_ = false;
};

}  // namespace facefold::appearance
