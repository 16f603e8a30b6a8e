// The collectors that add up the rows within a radius, or their weights. All sums are of integers,
// so no order of engines, parts or threads can change them.
#include <algorithm>
#include <array>
#include <cmath>
#include <mutex>
#include <vector>

#include "search/collector.hpp"
#include "search/density.hpp"

namespace nearkin {
namespace {

// Rounds toward 0 a value below 2^kWeightBits, in two halves that each fit int64.
Total as_total(double value) {
  constexpr double kHalf = int64_t{1} << kWeightBits / 2;
  const auto high = static_cast<int64_t>(value / kHalf);
  return Total{high} * static_cast<int64_t>(kHalf) +
         static_cast<int64_t>(value - static_cast<double>(high) * kHalf);
}

// A collector whose buffers are emptied as they fill.
class Summing : public Collector {
 public:
  void make_room(Neighbours& found) final { deliver(found); }

  void deliver(Neighbours& found) final {
    add(found.query, {found.items, found.size});
    found.size = 0;
  }

 private:
  virtual void add(size_t query, std::span<const Neighbour> items) = 0;
};

// How many are within the radii. Unless `whole`, each of them is verified, as a list of them would
// be: that is for trials.
class Count : public Summing {
 public:
  Count(const Request& request, Output& output, bool whole)
      : counts_(output.integers(request.queries.rows)), whole_(whole) {
    std::fill_n(counts_, request.queries.rows, 0);
  }

  Needs needs() const override { return {.bins = {nullptr, whole_, nullptr, false}}; }

  void add_totals(size_t query, const Total* totals) override {
    __atomic_fetch_add(counts_ + query, static_cast<int64_t>(*totals), __ATOMIC_RELAXED);
  }

 private:
  void add(size_t query, std::span<const Neighbour> items) override {
    __atomic_fetch_add(counts_ + query, items.size(), __ATOMIC_RELAXED);
  }

  int64_t* const counts_;
  const bool whole_;
};

std::span<const double> checked_edges(const Parameters& parameters) {
  const std::span<const double> edges = parameters.values;
  require(!edges.empty() && edges.size() < INT32_MAX && std::ranges::is_sorted(edges),
          "edges must ascend");
  return edges;
}

// How many pairs of a query and a row lie in each bin. The values are the bins' edges, the last of
// which is every query's radius.
class PairCounts : public Summing {
 public:
  PairCounts(const Parameters& parameters, Output& output)
      : edges_(checked_edges(parameters)), counts_(output.integers(edges_.size())) {
    std::fill_n(counts_, edges_.size(), 0);
  }

  Needs needs() const override { return {.bins = {edges_.data(), edges_.size(), nullptr, true}}; }

  void add_totals(size_t, const Total* totals) override {
    const std::lock_guard guard(lock_);
    for (size_t bin = 0; bin < edges_.size(); ++bin) counts_[bin] += totals[bin];
  }

 private:
  void add(size_t, std::span<const Neighbour> items) override {
    std::array<uint32_t, 256> bins;
    for (size_t size; (size = std::min(items.size(), bins.size())); items = items.subspan(size)) {
      for (size_t i = 0; i < size; ++i) {
        bins[i] = bin_of(edges_.data(), edges_.size() - 1, items[i].distance);
      }
      const std::lock_guard guard(lock_);
      for (size_t i = 0; i < size; ++i) ++counts_[bins[i]];
    }
  }

  const std::span<const double> edges_;
  int64_t* const counts_;
  std::mutex lock_;
};

// A line of totals for each query, which are returned as doubles.
class Weighing : public Summing {
 protected:
  Weighing(const Request& request, size_t width, std::span<const double> weights, Output& output)
      : width_(width),
        results_(output.doubles(request.queries.rows, width), request.queries.rows * width),
        totals_(results_.size()) {
    double largest = weights.empty() ? 1 : 0;
    for (const double weight : weights) largest = std::max(largest, std::abs(weight));
    require(std::ranges::all_of(weights, [](double weight) { return std::isfinite(weight); }),
            "weights must be finite");
    exponent_ = largest > 0 ? std::ilogb(largest) + 1 - kWeightBits : 0;
  }

  void prepare(size_t parts) override { shared_ = parts > 1; }

  void finish(Team&, int64_t) override {
    std::ranges::transform(totals_, results_.begin(), [&](Total total) {
      return total ? std::ldexp(static_cast<double>(total), exponent_) : 0;
    });
  }

  // Calls use(the query's line). Only where the rows are split can two threads want one line.
  template <class Use>
  void with_line(size_t query, Use use) {
    std::unique_lock guard(lock_, std::defer_lock);
    if (shared_) guard.lock();
    use(&totals_[query * width_]);
  }

  int exponent_;  // of a total's unit

 private:
  const size_t width_;
  const std::span<double> results_;
  std::vector<Total> totals_;
  bool shared_ = false;
  std::mutex lock_;
};

// For each query, the weight of the rows in each bin. The values are as for PairCounts.
class Histogram : public Weighing {
 public:
  Histogram(const Request& request, const Parameters& parameters, Output& output)
      : Weighing(request, checked_edges(parameters).size(), parameters.weights, output),
        edges_(parameters.values),
        weights_(parameters.weights.size()) {
    if (weights_.empty()) exponent_ = 0;
    std::ranges::transform(parameters.weights, weights_.begin(),
                           [&](double weight) { return as_total(std::ldexp(weight, -exponent_)); });
  }

  Needs needs() const override {
    const Total* const weights = weights_.empty() ? nullptr : weights_.data();
    return {.bins = {edges_.data(), edges_.size(), weights, false}};
  }

  void add_totals(size_t query, const Total* totals) override {
    with_line(query, [&](Total* line) {
      for (size_t bin = 0; bin < edges_.size(); ++bin) line[bin] += totals[bin];
    });
  }

 private:
  void add(size_t query, std::span<const Neighbour> items) override {
    with_line(query, [&](Total* line) {
      for (const auto [distance, row] : items) {
        line[bin_of(edges_.data(), edges_.size() - 1, distance)] +=
            weights_.empty() ? 1 : weights_[row];
      }
    });
  }

  const std::span<const double> edges_;
  std::vector<Total> weights_;
};

// For each query, the weighted sum of a kernel over the rows. The one value is the bandwidth, and
// each query may come with the distance of its nearest row.
class Density : public Weighing {
 public:
  Density(DensityKernel kernel, const Request& request, const Parameters& parameters,
          Output& output)
      : Weighing(request, 1, parameters.weights, output), nearest_(parameters.per_query) {
    require(parameters.values.size() == 1, "a kernel has one bandwidth");
    const double* const weights = parameters.weights.empty() ? nullptr : parameters.weights.data();
    terms_ = {kernel, parameters.values[0], weights, std::ldexp(1.0, -exponent_ - kWeightBits)};
  }

 private:
  void add(size_t query, std::span<const Neighbour> items) override {
    const Total sum = sum_of_terms(terms_, nearest_ ? nearest_[query] : 0, items);
    with_line(query, [&](Total* line) { *line += sum; });
  }

  const double* const nearest_;
  DensityTerms terms_;
};

}  // namespace

std::unique_ptr<Collector> make_summing_collector(std::string_view name, const Request& request,
                                                  const Parameters& parameters, Output& output) {
  if (name == "count") return std::make_unique<Count>(request, output, true);
  if (name == "count_verified") return std::make_unique<Count>(request, output, false);
  if (name == "pair_counts") return std::make_unique<PairCounts>(parameters, output);
  if (name == "histogram") return std::make_unique<Histogram>(request, parameters, output);
  constexpr std::string_view kKernels[] = {"gaussian", "exponential", "epanechnikov", "linear",
                                           "cosine"};  // in the order of DensityKernel
  const auto kernel = std::ranges::find(kKernels, name);
  require(kernel != std::end(kKernels), "unknown collector");
  return std::make_unique<Density>(static_cast<DensityKernel>(kernel - kKernels), request,
                                   parameters, output);
}

}  // namespace nearkin
