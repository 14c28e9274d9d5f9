#include "terms/detected.hpp"

#include "fitting/loss.hpp"
#include "fitting/symmetric.hpp"

namespace facefold::fitting {
namespace {

using Eigen::VectorXf;
using Table = Eigen::Map<const Rows<float>>;

// The sines of the largest yaw and pitch at which a detector is measured.
constexpr double widest = 0.8, highest = 0.45;
// Views are alike within about six degrees, or a tenth of their size.
constexpr double same_view = 0.1;

class DetectedTerm : public Term {
  public:
    DetectedTerm(const PointBasis& basis, const Motion& how, const DetectedTarget& target)
        : Term(how, basis.size),
          count_(static_cast<Index>(basis.point_count())),
          target_(target),
          mean_(basis.mean.data(), 3, count_),
          modes_(basis.modes.data(), 3 * count_, static_cast<Index>(basis.size)),
          shared_(target.shared.data(), std::ssize(target.shared) / (2 * count_), 2 * count_),
          errors_(2, count_),
          slopes_(2 * count_, 3) {}

    bool update(const Parameters& at, const Stage& stage) override {
        const Affine place(at.pose);
        const Vector3 away = target_.camera ? place(Vector3(motion.centre.data())) : Vector3::UnitZ();
        const Vector3 to_viewer = -(place.linear.transpose() * away).normalized();
        const auto x = float(std::clamp(to_viewer.x(), -widest, widest));
        const auto y = float(std::clamp(to_viewer.y(), -highest, highest));
        const Eigen::RowVector<float, view_monomials> view{1,     x,         y,         x * x,     x * y,
                                                           y * y, x * x * x, x * x * y, x * y * y, y * y * y};
        const Eigen::RowVectorXf values = view * Table(target_.response.data(), view_monomials, 4 * count_);
        const auto response = values.reshaped(4, count_);

        Eigen::Matrix<double, 3, 2> axes;
        axes.col(0) = Vector3::UnitY().cross(to_viewer).normalized();
        axes.col(1) = to_viewer.cross(axes.col(0));
        drifted_ = mean_ + axes.lazyProduct(response.topRows<2>().cast<double>());
        precisions_ = -response.bottomRows<2>();
        precisions_ = precisions_.exp();
        const Eigen::Vector2d right = (place.linear * axes.col(0)).head<2>().normalized();
        upright_ << right.x(), right.y(), right.y(), -right.x();

        const double zoom = target_.camera ? target_.camera->focal_length / away.z() : at.pose.scale;
        view_ = {to_viewer.x(), to_viewer.y(), to_viewer.z(), std::log(zoom)};
        if (std::isfinite(stage.kernel_scale)) {
            const std::vector<double> lengths = errors(at);
            const RobustLoss loss(lengths, stage.kernel_scale * zoom);
            for (Index i = 0; i < count_; ++i)
                precisions_.col(i) *= float(std::sqrt(loss.weight(lengths[i])));
            hessian_.resize(0, 0);
        }
        return true;
    }

    double count() const override { return 2 * double(count_); }

    double expression_prior() const override { return target_.expression_prior; }

    double cost(const Parameters& at) override {
        if (at.weights != weights_ || !moves_.size())
            moves_ = modes_ * as_vector(weights_ = at.weights).cast<float>();
        places_ = drifted_ + moves_.reshaped(3, count_).cast<double>();
        // In the frame of the picture turned upright, and with a last row for depth.
        Affine place(at.pose);
        place.linear.topRows<2>() = upright_ * place.linear.topRows<2>();
        place.shift.head<2>() = upright_ * place.shift.head<2>();
        const auto& camera = target_.camera;
        const Eigen::Vector2d origin((camera ? camera->principal_point : std::array{0.0, 0.0}).data());
        for (Index i = 0; i < count_; ++i) {
            const Vector3 posed = place(places_.col(i));
            if (camera && !(posed.z() > 0)) return std::numeric_limits<double>::infinity();
            const double nearness = camera ? 1 / posed.z() : 0,
                         zoom = camera ? camera->focal_length * nearness : 1;
            const Eigen::Vector2d seen = upright_ * (Eigen::Vector2d(&target_.points[2 * i]) - origin);
            errors_.col(i) = (zoom * posed.head<2>() - seen).cast<float>();
            for (int axis = 0; axis < 2; ++axis)
                slopes_.row(2 * i + axis) =
                    precisions_(axis, i) * zoom *
                    (place.linear.row(axis) - posed[axis] * nearness * place.linear.row(2));
        }
        residuals_ = (errors_.array() * precisions_).reshaped();
        amounts_.noalias() = shared_ * residuals_;
        return residuals_.cast<double>().squaredNorm() - amounts_.cast<double>().squaredNorm();
    }

    double gradient(const Parameters& at, std::span<double> gradient) override {
        const double sum = cost(at);
        const VectorXf pulls = 2 * (residuals_ - shared_.transpose() * amounts_);
        VectorXf forces(3 * count_);
        PoseVector by_pose = PoseVector::Zero();
        for (Index i = 0; i < count_; ++i) {
            const Vector3 force =
                pulls[2 * i] * slopes_.row(2 * i) + pulls[2 * i + 1] * slopes_.row(2 * i + 1);
            forces.segment<3>(3 * i) = force.cast<float>();
            by_pose += pose_derivatives(motion, places_.col(i), force);
        }
        as_vector(gradient) << (modes_.transpose() * forces).cast<double>(), by_pose;
        return sum;
    }

    // A clip's frames reuse the term, and its Hessian while the view is much the same.
    void hessian(const Parameters& at, std::span<double> values) override {
        if (!hessian_.size() || (view_ - hessian_view_).norm() > same_view) renew_hessian(at);
        auto hessian = as_square(values, hessian_.rows());
        hessian = hessian_.cast<double>();
        if (!target_.camera) pin_depth(hessian, at.pose);
    }

    std::vector<double> errors(const Parameters& at) override {
        cost(at);
        std::vector<double> lengths(target_.points.size() / 2);
        as_vector(lengths) = errors_.colwise().norm().cast<double>();
        return lengths;
    }

  private:
    void renew_hessian(const Parameters& at) {
        cost(at);
        const Index size = modes_.cols() + pose_size;
        // The Jacobian, its products with the shared errors, and room to read past them.
        constexpr Index spare = Symmetric<float>::overrun / pose_size + 1;
        Rows<float> rows(2 * count_ + shared_.rows() + spare, size);
        rows.bottomRows(spare).setZero();
        auto jacobian = rows.topRows(2 * count_), explained = rows.middleRows(2 * count_, shared_.rows());
        for (Index row = 0; row < jacobian.rows(); ++row) {
            const Vector3 slope = slopes_.row(row);
            const Eigen::Vector3f by = slope.cast<float>();
            const auto own = modes_.middleRows<3>(row / 2 * 3);
            jacobian.row(row) << by.x() * own.row(0) + by.y() * own.row(1) + by.z() * own.row(2),
                pose_derivatives(motion, places_.col(row / 2), slope).cast<float>().transpose();
        }
        explained.noalias() = shared_ * jacobian;
        Symmetric<float> sum(size);
        sum.values().setZero();
        sum.add_squares(jacobian.data(), jacobian.rows(), 2);
        // Rounding must not leave the difference indefinite.
        sum.values().diagonal() *= 1 + 64 * std::numeric_limits<float>::epsilon();
        sum.add_squares(explained.data(), explained.rows(), -2);
        hessian_ = sum.values().selfadjointView<Eigen::Lower>(), hessian_view_ = view_;
    }

    Index count_;
    DetectedTarget target_;
    Eigen::Map<const Eigen::Matrix3Xd> mean_;
    Table modes_, shared_;

    // For the view at the last update.
    Eigen::Matrix3Xd drifted_;
    Eigen::Array2Xf precisions_;
    Eigen::Matrix2d upright_;
    Eigen::Vector4d view_;  // the direction to the viewer, and the logarithm of the pixels in a unit

    Eigen::MatrixXf hessian_;
    Eigen::Vector4d hessian_view_;

    // For the parameters of the last cost.
    std::vector<double> weights_;
    VectorXf moves_, residuals_, amounts_;
    Eigen::Matrix3Xd places_;
    Eigen::Matrix2Xf errors_;
    Eigen::Matrix<double, Eigen::Dynamic, 3, Eigen::RowMajor> slopes_;  // of each residual, by its point
};

}  // namespace

std::shared_ptr<Term> detected_term(const PointBasis& basis, const Motion& motion,
                                    const DetectedTarget& target) {
    return std::make_shared<DetectedTerm>(basis, motion, target);
}

}  // namespace facefold::fitting
