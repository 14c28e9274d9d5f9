// Supervised descent (Xiong and De la Torre 2013) on a linear model of a face's landmarks.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "appearance/pyramid.hpp"

namespace facefold::appearance {

// Shift in x and y, growth and turn: they come before the modes in every update.
inline constexpr std::size_t motion_count = 4;

// Coefficients of the prior's modes, and the similarity that takes that shape into the photograph.
struct Estimate {
    Point factor, shift;
    std::vector<float> coefficients;

    Point to_photograph(Point point) const { return factor * point + shift; }
    Point from_photograph(Point point) const { return (point - shift) / factor; }

    // After a small motion, and with the rest of `update` as its coefficients.
    Estimate updated(std::span<const float> update) const;
};

struct ShapePrior {
    std::vector<Point> mean;       // centred
    std::vector<float> modes;      // (n, landmarks, 2): orthogonal, and each one standard deviation long
    std::vector<float> variances;  // (n)
    // (n, 2, anchors). A mode moves any point by these, weighted by its nearness to each anchor.
    std::vector<float> field;

    // The most probable shape, given landmarks that are each off by about `noise`.
    Estimate nearest(std::span<const Point> landmarks, double noise) const;
    std::vector<Point> landmarks(const Estimate& estimate) const;
};

// One axis of the regular grid that a shape bends.
struct GridAxis {
    std::size_t cells;            // of the picture that the grid spans, from its first pixel to its last
    std::vector<double> places;   // of at least two grid lines, on the mean shape
    std::vector<float> nearness;  // (lines, anchors); a vertex's is the product of its two lines'

    std::size_t pixels() const;
};

// What one level of a pyramid shows around an estimate, warped onto the mean shape.
struct Features {
    std::shared_ptr<const ShapePrior> prior;
    std::size_t level;
    GridAxis down, across;
    std::size_t window;                     // cells a side
    std::vector<std::int32_t> first_cells;  // of each anchor's window

    // Fills (down.pixels(), across.pixels()).
    void picture(const Pyramid& pyramid, const Estimate& estimate, std::span<float> pixels) const;
    // Fills (down.cells, across.cells, orientation_count).
    void cells(const Pyramid& pyramid, const Estimate& estimate, std::span<float> cells) const;
    // Which way the edges in the windows run, as a unit vector. A cell counts once for each of its windows,
    // and one that is in none is left out.
    std::vector<float> edges(const Pyramid& pyramid, const Estimate& estimate) const;
};

// Measures each anchor's offset from its window, and weighs the measurements against the prior.
struct Stage {
    std::shared_ptr<const Features> features;
    std::vector<float> filters;  // (anchors, 2, window, window, orientation_count)
    std::vector<float> gain;     // (motion_count + n, 2 anchors + n + 1), on measurements, coefficients and 1

    Estimate refine(const Pyramid& pyramid, const Estimate& estimate) const;
};

}  // namespace facefold::appearance
